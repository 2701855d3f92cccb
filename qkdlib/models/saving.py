"""Load models, without ever running code from a file.

Keras' safe mode is not enough for that: `keras.config.enable_unsafe_deserialization()` overrides it,
and it lets a `Lambda` layer name most of Keras' own functions. So a file's description of its model
is read first, and may name only layers and their parts.
"""

import json
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .. import parts
from .._support.files import reading
from ..backend import keras
from ..data import ASSETS, BUILT_IN

MAX_BYTES = 2**32
SHIPPED = {"teacher": BUILT_IN, "student": (*BUILT_IN, "mnist-single-photon", "mnist-single-photon-untaught")}
VALUES = {
    f"__{kind}__" for kind in ("tuple", "keras_tensor", "numpy", "tensor", "slice", "ellipsis", "bytes")
}
CODE = {"Lambda", "__lambda__", "TFSMLayer", "TorchModuleWrapper", "JaxLayer", "FlaxLayer"}
MODULES = re.compile(
    r"keras|keras(\.src)?\.(layers|models|ops|initializers|regularizers|constraints|dtype_policies|quantizers"
    r"|optimizers|losses|metrics)(\.\w+)*"
)
APPLICATION_LAYERS = {
    ("keras.src.applications.convnext", "LayerScale"),
    ("keras.src.applications.convnext", "StochasticDepth"),
    ("keras.src.applications.inception_resnet_v2", "CustomScaleLayer"),
}
# Keras saves tf.nn's activations under these names, but cannot load them. Its own compute the same.
TF_ACTIVATIONS = {
    name: getattr(keras.activations, name.removesuffix("_v2"))
    for name in (
        *("relu", "relu6", "leaky_relu", "elu", "selu", "gelu", "swish", "sigmoid", "tanh"),
        *("softplus", "softsign", "softmax_v2", "log_softmax_v2"),
    )
}


def load_teacher(name_or_path: str | Path) -> keras.Model:
    """The shipped teacher for "mnist" or "fashion-mnist", or the model in a `.keras` file.

    >>> load_teacher("mnist").output_shape
    (None, 10)
    """
    return _load(name_or_path, "teacher")


def load_student(name_or_path: str | Path) -> keras.Model:
    """A shipped student, or one saved by ``student.save("x.keras")``.

    "mnist" and "fashion-mnist" are the paper's design. "mnist-single-photon" is a lean student of three
    photons in twelve modes, and "mnist-single-photon-untaught" is the same, trained without the teacher.
    """
    return _load(name_or_path, "student")


def head_of(model: keras.Model) -> parts.Head | None:
    """The `Head` that a model ends in, perhaps before a softmax."""
    for layer in reversed(model.layers):
        if isinstance(layer, keras.Model):
            return head_of(layer)
        if not isinstance(layer, keras.layers.Softmax | keras.layers.Activation):
            return layer if isinstance(layer, parts.Head) else None
    return None


def class_names_of(model: keras.Model) -> list[str] | None:
    """The names of a model's outputs, if it has a `Head`."""
    return list(head.class_names) if (head := head_of(model)) else None


def _load(name: str | Path, role: str) -> keras.Model:
    path = ASSETS / f"{name}-{role}.keras" if name in SHIPPED[role] else Path(name).expanduser()
    if not path.exists():
        raise ValueError(
            f"There is no {role} {str(name)!r}. Give {', '.join(SHIPPED[role])}, or a file that exists."
        )
    if path.suffix != ".keras":
        raise ValueError(
            f"{path} is not a .keras file, and other formats can run code when loaded. "
            "Use model.save('model.keras'), or save a teacher's logits as .npy."
        )
    with reading(path, "a Keras model"), zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise ValueError(f"it unpacks to more than the limit of {MAX_BYTES // 2**30} GiB")
        archive.getinfo("model.weights.h5")  # weights in Keras' other format, .npz, could be pickles
        config = json.loads(archive.read("config.json")) | {"compile_config": None}
        foreign = next(filter(None, map(_foreign, _nodes(config))), None)
    if foreign:
        remedy = "Load it yourself if you trust it"
        remedy += ", and pass its logits on data.x_train, as an array or a .npy file" * (role == "teacher")
        raise ValueError(f"{path} has {foreign}, and qkdlib never runs code from a file. {remedy}.")
    if name in SHIPPED[role]:  # Colab's Keras 3.13 refuses two empty settings that later versions write
        older = re.sub(r', "(in|out)put_axes": null', "", json.dumps(config))
        model = keras.saving.deserialize_keras_object(json.loads(older))
        model.load_weights(path)
        model.layers[-1].pixel_scale = 255.0
        return model
    with reading(path, "a Keras model"):
        stand_ins = {
            node["config"]: TF_ACTIVATIONS[node["config"]] for node in _nodes(config) if _is_tf(node)
        }
        model = keras.saving.load_model(path.absolute(), stand_ins, compile=False, safe_mode=True)
        if not isinstance(model, keras.Model):
            raise ValueError(f"it holds a {type(model).__name__}")
    return model


def _nodes(config: Any) -> Iterator[dict]:
    """Every dict in a config, however deep."""
    if isinstance(config, dict):
        yield config
        config = list(config.values())
    if isinstance(config, list):
        for child in config:
            yield from _nodes(child)


def _is_tf(node: dict) -> bool:
    """Whether this is one of tf.nn's activations. Before 3.16, Keras gave their module as "builtins"."""
    home = str(node.get("module"))
    from_tf = home == "builtins" or home.startswith("tensorflow.")
    return node.get("class_name") == "function" and from_tf and node["config"] in TF_ACTIVATIONS


def _foreign(node: dict) -> str | None:
    """What a node names, if that is neither a plain part of Keras nor registered in this process."""
    kind, registered, module = (
        node.get("class_name"),
        node.get("registered_name"),
        node.get("module", "keras"),
    )
    if kind in CODE or registered in CODE:
        return f"a {str(kind).strip('_')} layer"
    if kind == "function":
        name = node["config"]
        homes = {f"keras.{home}": getattr(keras, home) for home in ("activations", "losses", "metrics")}
        built_in = module in ("builtins", "keras.ops", *homes) and any(
            hasattr(m, name) for m in homes.values()
        )
        if not (built_in or _is_tf(node) or keras.saving.get_registered_object(name)):
            return f"the custom function {name!r}"
    elif kind and kind not in VALUES:
        built_in = bool(MODULES.fullmatch(module or "")) or (module, kind) in APPLICATION_LAYERS
        if not (built_in or keras.saving.get_registered_object(registered)):
            return f"the unregistered class {kind!r}"
    return None
