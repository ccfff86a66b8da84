/* One rank's file, in the format of core/pmpi.py. It stays empty until MPI_Finalize. */
#include "profiler.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

static char *path, *partial;

void claim_record(void)
{
    const char *named = getenv("POPASSESS_OUTPUT");
    if (!named) named = "pmpi";
    mkdir(named, 0777);
    const char *folder = realpath(named, NULL); /* the program may change its working directory */
    FILE *file = NULL;
    if (folder && asprintf(&path, "%s/rank-%d.pmpi", folder, self.rank) > 0
        && asprintf(&partial, "%s.partial", path) > 0)
        file = fopen(path, "wx");
    if (!file && errno == EEXIST)
        stop("%s exists: the command starts more than one MPI program. Measure one at a time.", path);
    if (!file) stop("cannot write to %s on %s: %s.", named, self.host, strerror(errno));
    fclose(file);
}

static void write_text(FILE *file, const char *key, const char *text)
{
    fprintf(file, "\"%s\":\"", key);
    for (const unsigned char *next = (const unsigned char *)text; *next; next++)
        fprintf(file, *next < ' ' || *next == '"' || *next == '\\' ? "\\u%04x" : "%c", *next);
    fputs("\",", file);
}

static void write_sites(FILE *file)
{
    static const char *const names[PHASES] = { "unmarked", "on", "off" };
    const char *separator = "";
    for (const struct site *site = self.newest_site; site; site = site->older)
        for (int phase = 0; phase < PHASES; phase++) {
            const struct tally *tally = &site->tallies[phase];
            if (!tally->visits) continue;
            fprintf(file, "%s\n{", separator);
            write_text(file, "call", site->call);
            write_text(file, "object", site->object);
            if (site->function) write_text(file, "function", site->function);
            write_text(file, "phase", names[phase]);
            fprintf(file, "\"offset\":%" PRIuPTR ",\"line\":%d,\"visits\":%" PRIu64 ",\"work_ns\":%" PRIu64
                    ",\"mpi_ns\":%" PRIu64 ",\"bytes_sent\":%" PRIu64 "}", site->offset,
                    site->line > 0 ? site->line : 0, tally->visits, tally->work_ns, tally->mpi_ns, tally->bytes);
            separator = ",";
        }
}

void write_record(void)
{
    const char *threads = getenv("POPASSESS_THREADS");
    struct timespec cpu;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    FILE *file = fopen(partial, "w");
    if (file) {
        fprintf(file, "{\"format\":1,\"rank\":%d,\"ranks\":%d,", self.rank, self.size);
        if (threads) fprintf(file, "\"threads\":%d,", atoi(threads));
        if (self.first_switch >= 0) fprintf(file, "\"first_switch\":%d,", self.first_switch);
        write_text(file, "host", self.host);
        write_text(file, "program", program_invocation_short_name);
        write_text(file, "library", self.library);
        fprintf(file, "\"elapsed_ns\":%" PRIu64 ",\"cpu_ns\":%" PRIu64 ",\"other_calls\":%" PRIu64
                ",\"other_mpi_ns\":%" PRIu64 ",\"sites\":[", self.last_ns - self.start_ns,
                cpu.tv_sec * UINT64_C(1000000000) + cpu.tv_nsec, self.other_calls, self.other_mpi_ns);
        write_sites(file);
        fputs("]}\n", file);
    }
    if (!file || ferror(file) || fclose(file) || rename(partial, path))
        fprintf(stderr, "popassess: cannot write %s: %s.\n", path, strerror(errno));
}
