/* Each way to push a range with NVTX's own headers. Every range sleeps for a moment. */
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

static void in_domain(nvtxDomainHandle_t domain, int type, nvtxMessageValue_t message)
{
    nvtxEventAttributes_t range = { NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE, .messageType = type, .message = message };
    nvtxDomainRangePushEx(domain, &range);
    usleep(30000);
    nvtxDomainRangePop(domain);
}

int main(void)
{
    nvtxRangePushA("plain");
    nvtxRangePushW(L"wide");
    usleep(30000);
    nvtxRangePop();
    nvtxRangePop();
    nvtxMarkA("a mark");
    in_domain(NULL, NVTX_MESSAGE_TYPE_ASCII, (nvtxMessageValue_t){ .ascii = "described" });
    in_domain(NULL, NVTX_MESSAGE_TYPE_REGISTERED, (nvtxMessageValue_t){ .registered = nvtxDomainRegisterStringA(NULL, "registered") });
    in_domain(nvtxDomainCreateA("NCCL"), NVTX_MESSAGE_TYPE_ASCII, (nvtxMessageValue_t){ .ascii = "a library's" });
}
