/* The MPI functions that are timed, and a wrapper for each in C and in Fortran. mpi_call.h explains the
 * letters. Local queries, such as MPI_Comm_rank, never wait and take less time than timing them would. */
#include "mpi_call.h"

#define SYMBOL(Name, symbol, binding) \
    WRAPPER(word, symbol, WORDS_14) \
    { \
        static struct mpi_symbol known = { #symbol, &function_##Name, binding, NULL }; \
        return call_mpi(&known, (word[]){ PASS_14 }, CALLER); \
    }

#define FUNCTION(Name, name, kind, layout, before, after, traits) \
    static struct mpi_function function_##Name = { { "MPI_" #Name, kind }, layout, before, after, traits, { 0 }, 0 }; \
    SYMBOL(Name, MPI_##Name, C) \
    SYMBOL(Name, mpi_##name##_, FORTRAN) \
    SYMBOL(Name, mpi_##name##_f08_, FORTRAN)

/* One with a buffer has further forms: for Fortran's array descriptors, and for large counts. */
#define WITH_BUFFER(Name, name, ...) \
    FUNCTION(Name, name, __VA_ARGS__) \
    SYMBOL(Name, mpi_##name##_f08ts_, FORTRAN) \
    SYMBOL(Name, MPI_##Name##_c, LARGE_COUNTS) \
    SYMBOL(Name, mpi_##name##_f08ts_large_, FORTRAN | LARGE_COUNTS)

/* One that gives an address has a form for Fortran's C pointers. */
#define WITH_POINTER(Name, name, ...) \
    FUNCTION(Name, name, __VA_ARGS__) \
    SYMBOL(Name, mpi_##name##_cptr_, FORTRAN) \
    SYMBOL(Name, MPI_##Name##_c, LARGE_COUNTS) \
    SYMBOL(Name, mpi_##name##_f08_large_, FORTRAN | LARGE_COUNTS)

#define TIMED(Name, name) FUNCTION(Name, name, MPI, "", NULL, NULL, 0)
#define TIMED_WITH_BUFFER(Name, name) WITH_BUFFER(Name, name, MPI, "", NULL, NULL, 0)

/* The first two layouts are Fortran's, which has no argc and argv. */
FUNCTION(Init, init, MPI_STARTUP, "", NULL, initialised, 0)
FUNCTION(Init_thread, init_thread, MPI_STARTUP, "..", NULL, initialised, 0)
FUNCTION(Finalize, finalize, MPI_STARTUP, "", will_finalise, finalised, 0)
FUNCTION(Session_init, session_init, MPI_STARTUP, "...", NULL, opened_session, 0)
FUNCTION(Session_finalize, session_finalize, MPI_STARTUP, ".", NULL, opened_session, 0)
FUNCTION(Abort, abort, MPI, "", will_abort, NULL, 0)

#define SEND_MODE(Name, name, traits) \
    WITH_BUFFER(Name, name, MPI, ".ntdgc", NULL, exchanged, traits) \
    WITH_BUFFER(I##name, i##name, MPI, ".ntdgcq", NULL, exchanged, traits) \
    WITH_BUFFER(Name##_init, name##_init, MPI, ".ntdgcq", NULL, exchanged, traits | PERSISTENT)
SEND_MODE(Send, send, 0)
SEND_MODE(Bsend, bsend, 0)
SEND_MODE(Rsend, rsend, 0)
SEND_MODE(Ssend, ssend, SYNCHRONOUS)
WITH_BUFFER(Recv, recv, MPI, "...shcS", will_receive, exchanged, 0)
WITH_BUFFER(Irecv, irecv, MPI, "...shcq", NULL, exchanged, 0)
WITH_BUFFER(Recv_init, recv_init, MPI, "...shcq", NULL, exchanged, PERSISTENT)
WITH_BUFFER(Sendrecv, sendrecv, MPI, ".ntdg...shcS", will_receive, exchanged, 0)
WITH_BUFFER(Isendrecv, isendrecv, MPI, ".ntdg...shcq", NULL, exchanged, 0)
WITH_BUFFER(Sendrecv_replace, sendrecv_replace, MPI, ".ntdgshcS", will_receive, exchanged, 0)
WITH_BUFFER(Isendrecv_replace, isendrecv_replace, MPI, ".ntdgshcq", NULL, exchanged, 0)
FUNCTION(Probe, probe, MPI, "shcS", will_receive, probed, 0)
FUNCTION(Iprobe, iprobe, MPI, "shcFS", will_receive, probed, POLLS)
FUNCTION(Mprobe, mprobe, MPI, "shcoS", will_receive, probed, 0)
FUNCTION(Improbe, improbe, MPI, "shcFoS", will_receive, probed, POLLS)
TIMED_WITH_BUFFER(Mrecv, mrecv)
TIMED_WITH_BUFFER(Imrecv, imrecv)
TIMED_WITH_BUFFER(Buffer_detach, buffer_detach)
TIMED(Buffer_flush, buffer_flush)
TIMED_WITH_BUFFER(Pack, pack)
TIMED_WITH_BUFFER(Unpack, unpack)
TIMED_WITH_BUFFER(Reduce_local, reduce_local)
TIMED(Type_commit, type_commit)
WITH_BUFFER(Psend_init, psend_init, MPI, "", will_partition, NULL, 0)
WITH_BUFFER(Precv_init, precv_init, MPI, "", will_partition, NULL, 0)
TIMED(Pready, pready)
TIMED(Pready_range, pready_range)
TIMED(Pready_list, pready_list)
FUNCTION(Parrived, parrived, MPI, "..F", NULL, asked, POLLS)

FUNCTION(Start, start, MPI, "Q", NULL, started, 0)
FUNCTION(Startall, startall, MPI, "kQ", NULL, started, 0)
FUNCTION(Wait, wait, MPI, "QS", will_complete, completed, 0)
FUNCTION(Waitall, waitall, MPI, "kQS", will_complete, completed, 0)
FUNCTION(Waitany, waitany, MPI, "kQiS", will_complete, completed, 0)
FUNCTION(Waitsome, waitsome, MPI, "kQKIS", will_complete, completed, 0)
FUNCTION(Test, test, MPI, "QFS", will_complete, completed, POLLS)
FUNCTION(Testall, testall, MPI, "kQFS", will_complete, completed, POLLS)
FUNCTION(Testany, testany, MPI, "kQiFS", will_complete, completed, POLLS)
FUNCTION(Testsome, testsome, MPI, "kQKIS", will_complete, completed, POLLS)
FUNCTION(Request_get_status, request_get_status, MPI, ".F.", NULL, asked, POLLS)
FUNCTION(Cancel, cancel, MPI, "Q", will_cancel, NULL, 0)
FUNCTION(Request_free, request_free, MPI, "Q", will_free_request, NULL, 0)

#define COLLECTIVE(Name, name, layout, traits) \
    WITH_BUFFER(Name, name, MPI, layout, NULL, joined, traits) \
    WITH_BUFFER(I##name, i##name, MPI, layout "q", NULL, joined, traits) \
    WITH_BUFFER(Name##_init, name##_init, MPI, layout ".q", NULL, joined, traits | PERSISTENT)
FUNCTION(Barrier, barrier, MPI, "c", NULL, joined, 0)
FUNCTION(Ibarrier, ibarrier, MPI, "cq", NULL, joined, 0)
FUNCTION(Barrier_init, barrier_init, MPI, "c.q", NULL, joined, PERSISTENT)
COLLECTIVE(Bcast, bcast, ".ntrc", ROOT_SENDS)
COLLECTIVE(Scatter, scatter, ".nt...rc", ROOT_SENDS | BLOCK_FOR_EACH)
COLLECTIVE(Scatterv, scatterv, ".v.t...rc", ROOT_SENDS | BLOCK_FOR_EACH)
COLLECTIVE(Gather, gather, "....ntrc", ROOT_RECEIVES | BLOCK_FOR_EACH)
COLLECTIVE(Gatherv, gatherv, "....v.trc", ROOT_RECEIVES | BLOCK_FOR_EACH)
COLLECTIVE(Reduce, reduce, "..nt.rc", ROOT_RECEIVES)
COLLECTIVE(Allreduce, allreduce, "..nt.c", 0)
COLLECTIVE(Scan, scan, "..nt.c", SCANS)
COLLECTIVE(Exscan, exscan, "..nt.c", SCANS)
COLLECTIVE(Allgather, allgather, "....ntc", BLOCK_FOR_EACH)
COLLECTIVE(Allgatherv, allgatherv, "....v.tc", BLOCK_FOR_EACH)
COLLECTIVE(Alltoall, alltoall, "....ntc", BLOCK_FOR_EACH)
COLLECTIVE(Alltoallv, alltoallv, ".....v.tc", BLOCK_FOR_EACH)
COLLECTIVE(Alltoallw, alltoallw, "........c", 0)
COLLECTIVE(Reduce_scatter, reduce_scatter, ".....c", 0)
COLLECTIVE(Reduce_scatter_block, reduce_scatter_block, ".....c", 0)
COLLECTIVE(Neighbor_allgather, neighbor_allgather, "......c", NEIGHBOURS)
COLLECTIVE(Neighbor_allgatherv, neighbor_allgatherv, ".......c", NEIGHBOURS)
COLLECTIVE(Neighbor_alltoall, neighbor_alltoall, "......c", NEIGHBOURS)
COLLECTIVE(Neighbor_alltoallv, neighbor_alltoallv, "........c", NEIGHBOURS)
COLLECTIVE(Neighbor_alltoallw, neighbor_alltoallw, "........c", NEIGHBOURS)

#define DERIVES(Name, name, layout) FUNCTION(Name, name, MPI, layout, NULL, made_communicator, 0)
DERIVES(Comm_dup, comm_dup, "co")
DERIVES(Comm_dup_with_info, comm_dup_with_info, "c.o")
DERIVES(Comm_create, comm_create, "c.o")
DERIVES(Comm_split, comm_split, "c..o")
DERIVES(Comm_split_type, comm_split_type, "c...o")
DERIVES(Intercomm_merge, intercomm_merge, "c.o")
DERIVES(Cart_create, cart_create, "c....o")
DERIVES(Cart_sub, cart_sub, "c.o")
DERIVES(Graph_create, graph_create, "c....o")
DERIVES(Dist_graph_create, dist_graph_create, "c.......o")
DERIVES(Dist_graph_create_adjacent, dist_graph_create_adjacent, "c........o")
FUNCTION(Comm_idup, comm_idup, MPI, "coq", NULL, made_copy, 0)
FUNCTION(Comm_idup_with_info, comm_idup_with_info, MPI, "c.oq", NULL, made_copy, 0)
FUNCTION(Comm_create_group, comm_create_group, MPI, "...o", NULL, made_from_groups, 0)
FUNCTION(Comm_create_from_group, comm_create_from_group, MPI, "....o", NULL, made_from_groups, 0)
FUNCTION(Intercomm_create, intercomm_create, MPI, ".....o", NULL, made_from_groups, 0)
FUNCTION(Intercomm_create_from_groups, intercomm_create_from_groups, MPI, ".......o", NULL, made_from_groups, 0)
FUNCTION(Comm_free, comm_free, MPI, "c", will_free, freed, 0)
FUNCTION(Comm_disconnect, comm_disconnect, MPI, "c", will_free, freed, 0)
TIMED(Comm_set_info, comm_set_info)

#define CONNECTS(Name, name) FUNCTION(Name, name, MPI, "", will_connect, NULL, 0)
CONNECTS(Comm_spawn, comm_spawn)
CONNECTS(Comm_spawn_multiple, comm_spawn_multiple)
CONNECTS(Comm_accept, comm_accept)
CONNECTS(Comm_connect, comm_connect)
CONNECTS(Comm_join, comm_join)

WITH_BUFFER(Win_create, win_create, MPI, "....co", NULL, made_copy, 0)
WITH_POINTER(Win_allocate, win_allocate, MPI, "...c.o", NULL, made_copy, 0)
WITH_POINTER(Win_allocate_shared, win_allocate_shared, MPI, "...c.o", NULL, made_copy, 0)
FUNCTION(Win_create_dynamic, win_create_dynamic, MPI, ".co", NULL, made_copy, 0)
FUNCTION(Win_free, win_free, MPI, "w", will_free, freed, 0)
FUNCTION(Win_fence, win_fence, MPI, ".w", NULL, joined, 0)
FUNCTION(Win_post, win_post, MPI, "G.w", NULL, exposed, 0)
FUNCTION(Win_start, win_start, MPI, "G.w", NULL, began_access, 0)
FUNCTION(Win_complete, win_complete, MPI, "w", NULL, ended_access, 0)
FUNCTION(Win_wait, win_wait, MPI, "w", NULL, ended_exposure, 0)
FUNCTION(Win_test, win_test, MPI, "wF", NULL, ended_exposure, POLLS)
WITH_BUFFER(Put, put, MPI, ".ntd....", NULL, accessed, 0)
WITH_BUFFER(Rput, rput, MPI, ".ntd.....", NULL, accessed, 0)
WITH_BUFFER(Accumulate, accumulate, MPI, ".ntd.....", NULL, accessed, 0)
WITH_BUFFER(Raccumulate, raccumulate, MPI, ".ntd......", NULL, accessed, 0)
TIMED_WITH_BUFFER(Get, get)
TIMED_WITH_BUFFER(Rget, rget)
TIMED_WITH_BUFFER(Get_accumulate, get_accumulate)
TIMED_WITH_BUFFER(Rget_accumulate, rget_accumulate)
TIMED_WITH_BUFFER(Fetch_and_op, fetch_and_op)
TIMED_WITH_BUFFER(Compare_and_swap, compare_and_swap)
TIMED(Win_lock, win_lock)
TIMED(Win_lock_all, win_lock_all)
TIMED(Win_unlock, win_unlock)
TIMED(Win_unlock_all, win_unlock_all)
TIMED(Win_flush, win_flush)
TIMED(Win_flush_all, win_flush_all)
TIMED(Win_flush_local, win_flush_local)
TIMED(Win_flush_local_all, win_flush_local_all)
FUNCTION(Win_sync, win_sync, MPI, ".", NULL, NULL, POLLS)
TIMED(Win_set_info, win_set_info)
TIMED_WITH_BUFFER(Win_attach, win_attach)
TIMED_WITH_BUFFER(Win_detach, win_detach)
WITH_POINTER(Alloc_mem, alloc_mem, MPI, "", NULL, NULL, 0)
TIMED_WITH_BUFFER(Free_mem, free_mem)

#define MOVES_DATA(verb, kind) \
    WITH_BUFFER(File_##verb, file_##verb, kind, "f.nt.", NULL, NULL, 0) \
    WITH_BUFFER(File_##verb##_at, file_##verb##_at, kind, "f..nt.", NULL, NULL, 0) \
    WITH_BUFFER(File_##verb##_shared, file_##verb##_shared, kind, "f.nt.", NULL, NULL, 0) \
    WITH_BUFFER(File_##verb##_all, file_##verb##_all, kind, "f.nt.", NULL, joined, 0) \
    WITH_BUFFER(File_##verb##_at_all, file_##verb##_at_all, kind, "f..nt.", NULL, joined, 0) \
    WITH_BUFFER(File_##verb##_ordered, file_##verb##_ordered, kind, "f.nt.", NULL, joined, 0) \
    WITH_BUFFER(File_i##verb, file_i##verb, kind, "f.nt.", NULL, NULL, 0) \
    WITH_BUFFER(File_i##verb##_at, file_i##verb##_at, kind, "f..nt.", NULL, NULL, 0) \
    WITH_BUFFER(File_i##verb##_shared, file_i##verb##_shared, kind, "f.nt.", NULL, NULL, 0) \
    WITH_BUFFER(File_i##verb##_all, file_i##verb##_all, kind, "f.ntq", NULL, joined, 0) \
    WITH_BUFFER(File_i##verb##_at_all, file_i##verb##_at_all, kind, "f..ntq", NULL, joined, 0) \
    WITH_BUFFER(File_##verb##_all_begin, file_##verb##_all_begin, kind, "f.nt", NULL, NULL, 0) \
    WITH_BUFFER(File_##verb##_at_all_begin, file_##verb##_at_all_begin, kind, "f..nt", NULL, NULL, 0) \
    WITH_BUFFER(File_##verb##_ordered_begin, file_##verb##_ordered_begin, kind, "f.nt", NULL, NULL, 0) \
    WITH_BUFFER(File_##verb##_all_end, file_##verb##_all_end, kind, "f..", NULL, NULL, 0) \
    WITH_BUFFER(File_##verb##_at_all_end, file_##verb##_at_all_end, kind, "f..", NULL, NULL, 0) \
    WITH_BUFFER(File_##verb##_ordered_end, file_##verb##_ordered_end, kind, "f..", NULL, NULL, 0)
MOVES_DATA(read, MPI_READ)
MOVES_DATA(write, MPI_WRITE)
FUNCTION(File_sync, file_sync, MPI_WRITE, "f", NULL, joined, 0)
FUNCTION(File_open, file_open, MPI_METADATA, "cp..o", NULL, made_copy, 0)
FUNCTION(File_close, file_close, MPI_METADATA, "f", will_free, freed, 0)
FUNCTION(File_delete, file_delete, MPI_METADATA, "p.", NULL, NULL, 0)
FUNCTION(File_set_view, file_set_view, MPI_METADATA, "f.....", NULL, joined, 0)
FUNCTION(File_set_size, file_set_size, MPI_METADATA, "f.", NULL, joined, 0)
FUNCTION(File_preallocate, file_preallocate, MPI_METADATA, "f.", NULL, joined, 0)
FUNCTION(File_seek_shared, file_seek_shared, MPI_METADATA, "f..", NULL, joined, 0)
FUNCTION(File_set_info, file_set_info, MPI_METADATA, "f.", NULL, NULL, 0)
FUNCTION(File_set_atomicity, file_set_atomicity, MPI_METADATA, "f.", NULL, NULL, 0)
FUNCTION(File_seek, file_seek, MPI_METADATA, "f..", NULL, NULL, 0)
FUNCTION(File_get_size, file_get_size, MPI_METADATA, "f.", NULL, NULL, 0)
