"""Thread-safe JAX compilation in float64, once for each combination of argument shapes."""

import logging
import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import jax
import numpy as np

from mpt_nb.inference.compilation.cache import load_or_compile

_logger = logging.getLogger(__name__)
_TRACING_LOCK = threading.Lock()  # NumPyro's stack of handlers is shared by all threads

# The arrays are small and other fits occupy the cores, so compiled functions are single-threaded.
_XLA_OPTIONS = {
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_multi_thread_eigen": False,
    "xla_cpu_prefer_vector_width": 512,
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
}

_TupleType = TypeVar("_TupleType", bound=type)


def register_output_type(tuple_type: _TupleType) -> _TupleType:
    """Register a NamedTuple that a compiled function returns, so that it can be serialized."""
    jax.export.register_namedtuple_serialization(
        tuple_type, serialized_name=f"mpt_nb.{tuple_type.__name__}"
    )
    return tuple_type


class CompiledFunction:
    """A JAX function that is compiled for the CPU on first use, and returns NumPy arrays."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._compiled: dict[Hashable, jax.stages.Compiled] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def __call__(self, *arguments: Any) -> Any:
        leaves, structure = jax.tree.flatten(arguments)
        signature = (structure, *(getattr(leaf, "shape", ()) for leaf in leaves))
        with jax.enable_x64(True):
            if signature not in self._compiled:
                with self._locks.setdefault(signature, threading.Lock()):
                    if signature not in self._compiled:
                        self._compiled[signature] = self._compile_executable(structure, leaves)
            return jax.tree.map(np.asarray, self._compiled[signature](*leaves))

    def _compile_executable(
        self, structure: jax.tree_util.PyTreeDef, leaves: list[Any]
    ) -> jax.stages.Compiled:
        def call_with_leaves(*leaves: Any) -> Any:
            return self._function(*structure.unflatten(leaves))

        def trace_function() -> jax.export.Exported:
            with _TRACING_LOCK:
                return jax.export.export(jax.jit(call_with_leaves), platforms=["cpu"])(*leaves)

        def compile_exported(exported: jax.export.Exported, name: str) -> jax.stages.Compiled:
            def call_exported(*leaves: Any) -> Any:
                return exported.call(*leaves)

            call_exported.__name__ = name
            with jax.default_device("cpu"):
                lowered = jax.jit(call_exported).lower(*leaves)
            try:
                return lowered.compile(_XLA_OPTIONS)
            except jax.errors.JaxRuntimeError:  # the valid options differ between XLA versions
                _logger.info(
                    "Compiling %s with the XLA options %s failed; retrying without them.",
                    name,
                    _XLA_OPTIONS,
                    exc_info=True,
                )
                return lowered.compile()

        signature = repr((structure, [jax.typeof(leaf) for leaf in leaves]))
        return load_or_compile(self._function.__name__, signature, trace_function, compile_exported)
