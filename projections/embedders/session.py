"""An ONNX graph on one device: from tokens to an output for each text."""

import os
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import Any

from eventlog.disk import native_path
from projections.embedders.embedder import Vectors

CPU_PROVIDER = "CPUExecutionProvider"
# Best first; a graph with none of these is read at its first output.
_OUTPUTS = ("sentence_embedding", "last_hidden_state", "token_embeddings", "logits")
_TYPES = {"tensor(int32)": "int32", "tensor(float)": "float32", "tensor(float16)": "float16"}
FATAL_ONLY = 4
# Beside a graph that is kept. In a file of their own they are mapped, and not parsed and copied.
KEPT_WEIGHTS = "weights"
_WEIGHTS_APART = "session.optimized_model_external_initializers_file_name"


def import_onnxruntime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import
    import onnxruntime

    if not hasattr(onnxruntime, "InferenceSession"):  # its builds share one folder
        raise ImportError(
            "uninstalling one build of onnxruntime took the other's files: "
            "uninstall onnxruntime and onnxruntime-gpu, then install one of them"
        )
    onnxruntime.disable_telemetry_events()  # in case the host program imported it first
    return onnxruntime


class Session:
    """A run is single-threaded, and several threads may run at once."""

    def __init__(
        self,
        weights: Path,
        provider: str = CPU_PROVIDER,
        *,
        is_optimised: bool = False,
        keep_optimised: Path | None = None,
    ) -> None:
        onnxruntime = import_onnxruntime()
        # DirectML allows neither memory patterns nor concurrent runs.
        direct_ml = provider == "DmlExecutionProvider"
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern = not direct_ml
        options.log_severity_level = FATAL_ONLY  # errors arrive as exceptions
        providers = list(dict.fromkeys([provider, CPU_PROVIDER]))
        levels = onnxruntime.GraphOptimizationLevel
        if is_optimised:
            options.graph_optimization_level = levels.ORT_DISABLE_ALL
        with ExitStack() as names:
            if keep_optimised:  # the level above this one would fit it to this very processor
                options.graph_optimization_level = levels.ORT_ENABLE_EXTENDED
                options.optimized_model_filepath = names.enter_context(native_path(keep_optimised))
                options.add_session_config_entry(_WEIGHTS_APART, KEPT_WEIGHTS)
            name = names.enter_context(native_path(weights))
            # Its own fallback would print to stdout, and hide the failure.
            session = onnxruntime.InferenceSession(name, options, providers, enable_fallback=False)
        session.disable_fallback()  # older versions take no such argument
        # A provider whose libraries are missing is dropped without an exception.
        self.provider: str = session.get_providers()[0]
        outputs = [output.name for output in session.get_outputs()]
        self._output = next((name for name in _OUTPUTS if name in outputs), outputs[0])
        self._inputs = {value.name: value for value in session.get_inputs()}
        self._turns: AbstractContextManager[Any] = threading.Lock() if direct_ml else nullcontext()
        self._session = session
        # model2vec averages a bag of tokens, among which it wants no [CLS] or [SEP].
        self.is_bag = "offsets" in self._inputs
        self.can_batch = "attention_mask" in self._inputs

    def run(self, encodings: Sequence[Any]) -> list[Vectors]:
        """An output by token comes without the padding."""
        import numpy as np

        ids = [encoding.ids or [0] for encoding in encodings]  # an empty bag has no direction
        lengths = np.array([len(own) for own in ids])
        places = np.arange(lengths.max())
        mask = places < lengths[:, None]

        def padded(rows: Sequence[Sequence[int]]) -> Any:
            matrix = np.zeros(mask.shape, np.int64)
            for row, values in zip(matrix, rows, strict=True):
                row[: len(values)] = values
            return matrix

        feed = {}
        for name, wanted in self._inputs.items():
            if name == "input_ids":
                value = np.concatenate(ids) if self.is_bag else padded(ids)
            elif name == "attention_mask":
                value = mask
            elif name == "token_type_ids":
                value = padded([encoding.type_ids for encoding in encodings])
            elif name == "position_ids":
                value = np.broadcast_to(places, mask.shape)
            elif name == "offsets":
                value = np.cumsum(lengths) - lengths
            elif name.startswith("past_key_values"):  # a decoder that has seen no tokens yet
                sizes = [size if isinstance(size, int) else 0 for size in wanted.shape[1:]]
                value = np.zeros((len(ids), *sizes))
            else:
                continue  # the run names it, if it is required
            feed[name] = np.ascontiguousarray(value, _TYPES.get(wanted.type, "int64"))
        with self._turns:
            output = np.asarray(self._session.run([self._output], feed)[0], np.float32)
        if output.ndim == 3:
            return [tokens[:length] for tokens, length in zip(output, lengths, strict=True)]
        return list(output.reshape(len(ids), -1))
