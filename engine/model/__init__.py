"""The graph, and what is known of its values. It converts to and from ONNX's protos."""

from engine.model import attributes, dims, op_classes, opsets
from engine.model.broadcast import broadcast
from engine.model.cones import Cone, cone, with_bodies
from engine.model.dims import (
    UNKNOWN,
    Dim,
    Size,
    Symbol,
    divide,
    lower_bound,
    product,
    same,
)
from engine.model.export import (
    called_functions,
    describe,
    has_plain_bytes,
    pass_outer_values_through,
    scan_output_types,
    state_ranks,
    to_proto,
    write_external,
    write_inline,
    write_node,
)
from engine.model.fact import (
    MAX_CONTENT,
    NOTHING_KNOWN,
    Fact,
    Shape,
    all_of,
    broadcast_shapes,
    declared_fact,
    dim_name,
    fact_of_array,
    fits_into,
    type_proto,
)
from engine.model.graph import Graph, plain_domain
from engine.model.importer import Importer, each_node
from engine.model.node import Node, Position, Scope
from engine.model.node_index import NodeIndex
from engine.model.op_classes import (
    BINARY,
    COMMUTATIVE,
    ELEMENTWISE,
    OP_CLASSES,
    REDUCE,
    RESHAPING,
    UNARY,
    function_of,
    is_random,
    is_standard,
)
from engine.model.opsets import check_node, setting, stated_attributes, versions
from engine.model.tensor import Array, DType, Tensor, is_float, numpy_type, onnx_type
