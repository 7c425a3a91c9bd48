from concurrent.futures import ThreadPoolExecutor, wait

from pairsweep.orchestrator.store.cache import exclusively


def test_a_second_build_waits_for_the_first(tmp_path):
    def build():
        with exclusively(tmp_path / "build.lock"):
            return "built"

    with ThreadPoolExecutor(1) as pool:
        with exclusively(tmp_path / "build.lock"):
            second = pool.submit(build)
            assert not wait([second], timeout=0.2).done
        assert second.result() == "built"
