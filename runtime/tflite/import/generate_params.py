# SPDX-License-Identifier: Apache-2.0
"""Write the C++ that fills each operator's TfLite...Params from its options in schema.fbs."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

TABLE = re.compile(r'table (\w+) (?:\(operators: "(.*?)"\) )?\{(.*?)\}', re.DOTALL)
FIELD = re.compile(r"(\w+):[^;(]*(?:\((.*?)\))?;")
ATTRIBUTE = re.compile(r'(\w+)(?:: "(.*?)")?')
# The accessor of each union of options in the table Operator.
UNIONS = {"Options": "options", "MoreOptions": "more_options"}

Fields = dict[str, dict[str, str]]  # The attributes of each field.


def read_fields(body: str) -> Fields:
    return {name: dict(ATTRIBUTE.findall(rest)) for name, rest in FIELD.findall(body)}


def members_of(union: str, schema: str) -> dict[str, str]:
    """The table of each member."""
    body = schema.split(f"union {union} {{")[1].split("}")[0]
    return {name: table or name for name, table in re.findall(r"(\w+)(?::(\w+))? =", body)}


def conversion(member: str, operators: str, fields: Fields, accessor: str) -> Iterator[str]:
    for operator in operators.split():
        yield f"    case fb::Builtin::{operator}:"
    yield f"      if (auto* o = op.{accessor}_as_{member}();"
    yield f"          auto* p = writer.template make<TfLite{member}Params>(o)) {{"
    for name, attributes in fields.items():
        if "deprecated" in attributes:
            continue
        if fill := attributes.get("fill"):
            yield f"        std::ranges::fill(p->{name}, {fill});"
        call = f'writer.set(p->{name}, o->{name}(), "{name}");'
        count = attributes.get("count")
        yield f"        p->{count} = {call}" if count else f"        {call}"
    yield "      }"
    yield "      break;"


def header(schema: str) -> Iterator[str]:
    tables = {name: (ops, read_fields(body)) for name, ops, body in TABLE.findall(schema)}
    yield "// Written by generate_params.py, for params.cc and reader.cc."
    yield "#pragma once"
    yield "#include <algorithm>"
    yield '#include "runtime/tflite/import/schema_generated.h"'
    yield '#include "tensorflow/lite/c/builtin_op_data.h"'
    yield "namespace linnet::tflite {"
    for union in UNIONS:
        yield f"inline int known_field_count(fb::{union} member) {{"
        yield "  switch (member) {"
        for member, table in members_of(union, schema).items():
            yield f"    case fb::{union}::{member}: return {len(tables[table][1])};"
        yield "    default: return 0;"
        yield "  }"
        yield "}"
    yield "template <typename Writer>"
    yield "void convert_options(fb::Builtin code, const fb::Operator& op, Writer& writer) {"
    yield "  switch (code) {"
    for union, accessor in UNIONS.items():
        for member, table in members_of(union, schema).items():
            yield from conversion(member, *tables[table], accessor)
    yield "    default: break;"
    yield "  }"
    yield "}"
    yield "}  // namespace linnet::tflite"


def main() -> None:
    source, output = map(Path, sys.argv[1:])
    schema = re.sub(r"//.*", "", source.read_text(encoding="utf-8"))
    output.write_text("\n".join(header(schema)) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
