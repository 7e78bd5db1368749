def test_doctor_reports_and_runs_a_kernel(run_python):
    report = run_python("-m", "cupola", "doctor").stdout
    labels = {line.split()[0] for line in report.splitlines() if line}
    assert {"driver", "NVRTC", "libdevice", "device", "cache", "kernel"} <= labels
    assert report.endswith("Kernels run.\n")


def test_doctor_says_what_is_wrong(run_python):
    broken = {"CUPOLA_DEVICE": "gpu", "CUDA_VISIBLE_DEVICES": "", "CUPOLA_CACHE_DIR": "/dev/null/cache"}
    report = run_python("-m", "cupola", "doctor", status=1, **broken).stdout
    assert "CudaSupportError" in report and "Set CUPOLA_CACHE_DIR" in report
