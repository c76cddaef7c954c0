"""Padding to a few standard array sizes, so that similar inputs share one compiled function."""

import numpy as np

_PARTICIPANT_MULTIPLE = 32


def pad_array(array: np.ndarray, shape: tuple[int, ...], value: float = 0.0) -> np.ndarray:
    """Return `array` extended to `shape` by appending `value` along each axis."""
    padded = np.full(shape, value, dtype=np.asarray(array).dtype)
    padded[tuple(slice(size) for size in np.shape(array))] = array
    return padded


def round_up(size: int, step: int) -> int:
    """Round `size` up to a multiple of `step`, or of a larger power of two for large sizes.

    That power of two lies between `size` / 8 and `size` / 4.
    """
    step = max(step, 1 << max(0, size.bit_length() - 3))
    return -(-size // step) * step


def round_up_participant_count(participant_count: int) -> int:
    """Return the length of the participant axis after padding."""
    return round_up(participant_count, _PARTICIPANT_MULTIPLE)
