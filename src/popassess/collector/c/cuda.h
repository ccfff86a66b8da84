/* What the rest of the collector does for CUDA. */
#ifndef CUDA_H
#define CUDA_H

/* Names the collector to the driver and to NVTX, unless the user has named something else. */
void offer_injection(void);

/* Reports the operations that CUPTI still holds. Safe in a signal handler. */
void collect_cuda_operations(void);

#endif
