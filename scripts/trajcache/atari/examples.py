"""Read `tf.train.Example` messages with protobuf alone."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory

from trajcache.atari.records import RecordError

BYTES, FLOATS, INTEGERS = "bytes_list", "float_list", "int64_list"
DTYPES = {FLOATS: "float32", INTEGERS: "int64"}

_Field = descriptor_pb2.FieldDescriptorProto


def _example_class() -> Any:
    """In a pool of its own, so that it does not clash with TensorFlow's in a program that has both."""
    schema = descriptor_pb2.FileDescriptorProto(name="example.proto", syntax="proto3")
    feature = schema.message_type.add(name="Feature", oneof_decl=[descriptor_pb2.OneofDescriptorProto(name="kind")])
    kinds = {BYTES: _Field.TYPE_BYTES, FLOATS: _Field.TYPE_FLOAT, INTEGERS: _Field.TYPE_INT64}
    for number, (kind, item) in enumerate(kinds.items(), start=1):
        values = schema.message_type.add(name=kind.title())
        values.field.add(name="value", number=1, type=item, label=_Field.LABEL_REPEATED)
        feature.field.add(name=kind, number=number, type_name=f".{values.name}", oneof_index=0)
    features = schema.message_type.add(name="Features")
    entry = features.nested_type.add(name="FeatureEntry", options=descriptor_pb2.MessageOptions(map_entry=True))
    entry.field.add(name="key", number=1, type=_Field.TYPE_STRING)
    entry.field.add(name="value", number=2, type_name=".Feature")
    features.field.add(name="feature", number=1, type_name=".Features.FeatureEntry", label=_Field.LABEL_REPEATED)
    schema.message_type.add(name="Example").field.add(name="features", number=1, type_name=".Features")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))


_EXAMPLE = _example_class()


class Example:
    def __init__(self, record: bytes, number: int) -> None:
        self._number = number
        try:
            self._features = _EXAMPLE.FromString(record).features.feature
        except message.DecodeError:
            raise RecordError(number, "it is not a tf.train.Example") from None

    def __contains__(self, name: str) -> bool:
        return name in self._features

    def values(self, name: str, kind: str, count: int | None = None) -> list[Any]:
        """Exactly `count` values, or else at least one."""
        feature = self._features.get(name)
        if feature is None:
            raise RecordError(self._number, f"the feature {name!r} is missing{self._other_layout(name)}")
        values: list[Any] = getattr(feature, kind).value[:]
        if not values or count not in (None, len(values)):
            found = feature.WhichOneof("kind") or kind
            raise RecordError(
                self._number,
                f"the feature {name!r} must have {count or 'some'} values in a {kind}, but has "
                f"{len(getattr(feature, found).value)} in a {found}",
            )
        return values

    def _other_layout(self, missing: str) -> str:
        if missing == "o_t" and "observations" in self:
            return ". The shard holds whole episodes: choose an episode layout (atari.layout, or --layout)"
        if missing == "observations" and "o_t" in self:
            return ". The shard holds transitions: choose the layout atari, or the URL of the episodes"
        return ""
