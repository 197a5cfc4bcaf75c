"""Arrays that stay on a device from one call to the next."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np


def resident(array: np.ndarray, like: Any) -> Any:
    """A copy on the device of the tensor `like`.

    While `torch.compile` warms up a CUDA graph, what this thread allocates belongs to that graph and
    must not outlive the call. So another thread makes the copy.
    """
    from array_api_compat import array_namespace

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(array_namespace(like).asarray, array, device=like.device).result()
