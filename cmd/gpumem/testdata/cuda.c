// A stand-in for libcuda.so.1 that goes only as far as refusing to start. STANDIN_FAULT says how.
#include <stdlib.h>
#include <string.h>

static int fault(const char *name) { return !strcmp(getenv("STANDIN_FAULT"), name); }

int cuInit(unsigned flags) { return flags ? 1 : fault("none") ? 100 : fault("mismatch") ? 803 : 0; }

int cuDriverGetVersion(int *version) {
  *version = fault("old") ? 10020 : 12040;
  return 0;
}
