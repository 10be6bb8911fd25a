"""Our count of launches on a real NVIDIA GPU, against CUPTI's in the same run."""

import shutil
import subprocess
from pathlib import Path

import pytest

CUDA_C = r"""
#include <cstdio>
#include <cstring>
#include <cupti.h>

__global__ void add_one(float *x) { x[threadIdx.x] += 1; }

static void CUPTIAPI count(void *launches, CUpti_CallbackDomain, CUpti_CallbackId, const void *data)
{
    auto call = static_cast<const CUpti_CallbackData *>(data);

    if (call->callbackSite == CUPTI_API_EXIT && !strncmp(call->functionName, "cuLaunchKernel", 14))
        ++*static_cast<int *>(launches);
}

int main()
{
    CUpti_SubscriberHandle subscriber;
    int launches = 0;
    float *x;

    cuptiSubscribe(&subscriber, count, &launches);
    cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
    cudaMalloc(&x, 32 * sizeof *x);
    for (int i = 0; i < 1000; i++)
        add_one<<<1, 32>>>(x);
    fprintf(fopen("count", "w"), "%d", launches);
    return cudaDeviceSynchronize();
}
"""
PYTORCH = """
import torch
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
    x = torch.ones(512, 512, device="cuda")
    for _ in range(100):
        x = torch.softmax(x @ x, 1)
    torch.cuda.synchronize()
kernels = [event for event in profile.events()
           if event.device_type.name == "CUDA" and not event.name.startswith(("Memcpy", "Memset"))]
with open("count", "w") as file:
    print(len(kernels), file=file)
"""


@pytest.fixture(params=["preload", "ebpf"])
def counts(request, rigprof, tmp_path):
    if not Path("/dev/nvidiactl").exists():
        pytest.skip("there is no NVIDIA GPU here")
    backend = ["--backend", request.param]
    if subprocess.run(rigprof.command("cuda", *backend, "--", "true"), capture_output=True).returncode:
        pytest.skip(f"{request.param} cannot trace here")

    def ours_and_theirs(*job):
        report = rigprof.json("cuda", *backend, "--", *job)
        assert report["cuda"]["lost_events"] == 0
        return report["cuda"]["launches"], int((tmp_path / "count").read_text())

    return ours_and_theirs


def test_a_cuda_c_program(counts, tmp_path):
    if not shutil.which("nvcc"):
        pytest.skip("nvcc is not installed")
    cupti = Path(shutil.which("nvcc")).resolve().parents[1] / "extras/CUPTI"
    (tmp_path / "job.cu").write_text(CUDA_C)
    subprocess.run(["nvcc", "-arch=native", f"-I{cupti}/include", f"-L{cupti}/lib64", "-Xlinker",
                    f"-rpath={cupti}/lib64", "job.cu", "-lcupti", "-o", "job"], cwd=tmp_path, check=True)
    assert counts("./job") == (1000, 1000)


def test_a_pytorch_program(counts):
    if subprocess.run(["python3", "-c", "import torch"], capture_output=True).returncode:
        pytest.skip("PyTorch is not installed")
    ours, theirs = counts("python3", "-c", PYTORCH)
    assert ours == theirs >= 200
