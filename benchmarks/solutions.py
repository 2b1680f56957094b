"""Wall time and peak memory of each solution, from a cold kernel through every cell.

python benchmarks/solutions.py [CHAPTER...]
"""

import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from memory import peak_memory

from torchclinic.authoring.build import select
from torchclinic.grading.grade import grade
from torchclinic.grading.options import Settings
from torchclinic.packs import COURSE
from torchclinic.settings import KERNELS_VARIABLE


def main() -> None:
    os.environ[KERNELS_VARIABLE] = "cold"
    total, settings = 0.0, Settings(600, every_cell=True)
    for source in select(sys.argv[1:]):
        done = threading.Event()
        with ThreadPoolExecutor(1) as pool:
            peak, start = pool.submit(peak_memory, done, 0.25), time.perf_counter()
            try:
                result = grade(COURSE.solutions / f"{source.stem}.ipynb", settings)
            finally:
                done.set()
            seconds = time.perf_counter() - start
        total += seconds
        score = f"{result.score}/{result.max_score}"
        print(f"{source.stem:18} {score:>6} {seconds:6.1f} s {peak.result() / 1e9:5.2f} GB")
    print(f"{'all':25} {total:6.1f} s")


if __name__ == "__main__":
    main()
