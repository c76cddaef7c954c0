"""A writer of minimal multiTree projects, by the Java Object Serialization Specification."""

import struct

_OBJECT, _CLASS, _STRING, _ARRAY, _END, _NULL = (bytes([code]) for code in b"srtuxp")
_SERIALIZABLE = b"\2"


def encode_text(text):
    return struct.pack(">H", len(text.encode())) + text.encode()


def encode_class(name, fields):
    """Return a class descriptor. `fields` maps each field name to its JVM type signature."""
    encoded = b"".join(
        signature[0].encode()
        + encode_text(field)
        + (_STRING + encode_text(signature) if signature[1:] else b"")
        for field, signature in fields.items()
    )
    header = _CLASS + encode_text(name) + bytes(8) + _SERIALIZABLE
    return header + struct.pack(">H", len(fields)) + encoded + _END + _NULL


def encode_array(signature, entries):
    return (
        _ARRAY + encode_class(signature, {}) + struct.pack(">i", len(entries)) + b"".join(entries)
    )


def encode_vector(values):
    entries = [
        _STRING + encode_text(value) if isinstance(value, str) else encode_vector(value)
        for value in values
    ]
    fields = {"elementCount": "I", "elementData": "[Ljava/lang/Object;"}
    array = encode_array(fields["elementData"], [*entries, _NULL])
    return (
        _OBJECT + encode_class("java.util.Vector", fields) + struct.pack(">i", len(values)) + array
    )


def write_project(equations, data_sets, parameters):
    """Return a project file's bytes. `parameters` maps each label to (constraint code, value)."""
    codes, values = zip(*parameters.values(), strict=True)
    fields = dict.fromkeys(["data", "equations", "paramLabels"], "Ljava/util/Vector;")
    fields |= {"paramConstraints": "[I", "paramValues": "[D"}
    return b"".join(
        [
            b"\xac\xed\0\5" + _OBJECT + encode_class("multitree.utils.SaveData", fields),
            *map(encode_vector, (data_sets, equations, list(parameters))),
            encode_array("[I", [struct.pack(">i", code) for code in codes]),
            encode_array("[D", [struct.pack(">d", value) for value in values]),
        ]
    )


EQUATIONS = ["1 1 a", "1 2 1-a", "2 3 b", "2 4 1-b", "3 5 c*1/4", "3 6 1-c*1/4"]
PARAMETERS = {"1/4": (1, 0.25), "a": (4, 0.6), "b": (0, 0.6), "c": (1, 0.5)}
PROJECT = write_project(
    EQUATIONS,
    [
        ["young", "1 7", "2 3", "3 5", "4 5", "5 1", "6 7"],
        ["old", "1 2", "2 8", "3 4", "4 6", "5 2", "6 6"],
    ],
    PARAMETERS,
)
