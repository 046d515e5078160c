//! The parts of TensorFlow's protocol buffers that a conversion needs. A map is a list of its entries.

use bytes::Bytes;

use super::schema::{Described, Field, Kind, Schema, messages};

// Graphs.
messages! {
    GraphDef {
        1 node: repeated NodeDef;
        2 library: optional FunctionDefLibrary;
        4 versions: optional VersionDef;
    }
    VersionDef {
        1 producer: int32;
    }
    NodeDef {
        1 name: string;
        2 op: string;
        3 input: repeated string;
        5 attr: repeated AttrEntry;
    }
    AttrEntry {
        1 key: bytes;
        2 value: lazy<AttrValue>;
    }
    /// At most one field is set.
    AttrValue {
        1 list: optional ListValue;
        2 s: optional bytes;
        3 i: optional int64;
        4 f: optional float;
        5 b: optional bool;
        6 r#type: optional dtype;
        7 shape: optional TensorShapeProto;
        8 tensor: optional lazy<TensorProto>;
        9 placeholder: optional string;
        10 func: optional NameAttrList;
    }
    ListValue {
        2 s: repeated bytes;
        3 i: repeated int64;
        4 f: repeated float;
        5 b: repeated bool;
        6 r#type: repeated dtype;
        7 shape: repeated TensorShapeProto;
        8 tensor: repeated lazy<TensorProto>;
        9 func: repeated NameAttrList;
    }
    NameAttrList {
        1 name: string;
        2 attr: repeated AttrEntry;
    }
    TensorShapeProto {
        2 dim: repeated Dim;
        3 unknown_rank: bool;
    }
    Dim {
        1 size: int64;
    }
    TensorProto {
        1 dtype: dtype;
        2 tensor_shape: optional TensorShapeProto;
        4 tensor_content: bytes;
        5 float_val: repeated float;
        6 double_val: repeated double;
        7 int_val: repeated int64;
        8 string_val: repeated bytes;
        9 scomplex_val: repeated float;
        10 int64_val: repeated int64;
        11 bool_val: repeated bool;
        12 dcomplex_val: repeated double;
        13 half_val: repeated int64;
        16 uint32_val: repeated int64;
        17 uint64_val: repeated int64;
    }
}

// Functions and ops.
messages! {
    /// The attribute `dimension_numbers` of a quantized convolution.
    ConvolutionDimensions {
        1 input_batch_dimension: int64;
        2 input_feature_dimension: int64;
        3 input_spatial_dimensions: repeated int64;
        4 kernel_input_feature_dimension: int64;
        5 kernel_output_feature_dimension: int64;
        6 kernel_spatial_dimensions: repeated int64;
        7 output_batch_dimension: int64;
        8 output_feature_dimension: int64;
        9 output_spatial_dimensions: repeated int64;
    }
    FunctionDefLibrary {
        1 function: repeated lazy<FunctionDef>;
    }
    FunctionDef {
        1 signature: optional OpDef;
        3 node_def: repeated NodeDef;
        4 ret: repeated StringEntry;
        5 attr: repeated AttrEntry;
        6 control_ret: repeated StringEntry;
    }
    /// A `FunctionDef`, of which only the name is read.
    FunctionHead {
        1 signature: optional Named;
    }
    /// An `OpDef`, of which only the name is read.
    Named {
        1 name: string;
    }
    StringEntry {
        1 key: string;
        2 value: string;
    }
    OpList {
        1 op: repeated OpDef;
    }
    OpDef {
        1 name: string;
        2 input_arg: repeated ArgDef;
        3 output_arg: repeated ArgDef;
        4 attr: repeated AttrDef;
        17 is_stateful: bool;
    }
    ArgDef {
        1 name: string;
        3 r#type: dtype;
        4 type_attr: string;
        5 number_attr: string;
        6 type_list_attr: string;
    }
    AttrDef {
        1 name: string;
        3 default_value: optional AttrValue;
    }
}

// SavedModels.
messages! {
    SavedModel {
        2 meta_graphs: repeated MetaGraphDef;
    }
    MetaGraphDef {
        1 meta_info_def: optional MetaInfoDef;
        2 graph_def: lazy<GraphDef>;
        3 saver_def: optional SaverDef;
        4 collection_def: repeated CollectionEntry;
        5 signature_def: repeated SignatureEntry;
        6 asset_file_def: repeated AssetFileDef;
        7 object_graph_def: lazy<SavedObjectGraph>;
    }
    MetaInfoDef {
        2 stripped_op_list: lazy<OpList>;
        4 tags: repeated string;
    }
    SaverDef {
        3 restore_op_name: string;
    }
    CollectionEntry {
        1 key: string;
        2 value: lazy<CollectionDef>;
    }
    CollectionDef {
        1 node_list: optional NodeList;
        5 any_list: optional AnyList;
    }
    NodeList {
        1 value: repeated string;
    }
    AnyList {
        1 value: repeated PackedAsset;
    }
    /// An `Any` in the collection of assets.
    PackedAsset {
        2 value: lazy<AssetFileDef>;
    }
    AssetFileDef {
        1 tensor_info: optional TensorInfo;
        2 filename: string;
    }
    SignatureEntry {
        1 key: string;
        2 value: optional SignatureDef;
    }
    SignatureDef {
        1 inputs: repeated TensorInfoEntry;
        2 outputs: repeated TensorInfoEntry;
    }
    TensorInfoEntry {
        1 key: string;
        2 value: optional TensorInfo;
    }
    /// `name` is empty for a sparse or ragged tensor.
    TensorInfo {
        1 name: string;
    }
}

// The objects of a TensorFlow 2 SavedModel.
messages! {
    SavedObjectGraph {
        1 nodes: repeated SavedObject;
        2 concrete_functions: repeated ConcreteFunctionEntry;
    }
    SavedObject {
        1 children: repeated ObjectReference;
        5 asset: optional SavedAsset;
        6 function: optional SavedFunction;
        7 variable: optional SavedVariable;
        8 bare_concrete_function: optional SavedBareConcreteFunction;
        9 constant: optional SavedConstant;
    }
    ObjectReference {
        1 node_id: int32;
        2 local_name: string;
    }
    SavedAsset {
        1 asset_file_def_index: int32;
    }
    SavedFunction {
        1 concrete_functions: repeated string;
    }
    SavedVariable {}
    SavedBareConcreteFunction {
        1 concrete_function_name: string;
    }
    SavedConstant {
        1 operation: string;
    }
    ConcreteFunctionEntry {
        1 key: string;
        2 value: lazy<SavedConcreteFunction>;
    }
    SavedConcreteFunction {
        2 bound_inputs: repeated int32;
        3 canonicalized_input_signature: optional StructuredValue;
        4 output_signature: optional StructuredValue;
    }
    StructuredValue {
        14 bool_value: optional bool;
        33 tensor_spec_value: optional TensorSpecProto;
        51 list_value: optional StructuredList;
        52 tuple_value: optional StructuredList;
        53 dict_value: optional StructuredFields;
        54 named_tuple_value: optional NamedTupleValue;
    }
    TensorSpecProto {
        1 name: string;
        2 shape: optional TensorShapeProto;
    }
    StructuredList {
        1 values: repeated StructuredValue;
    }
    StructuredFields {
        1 fields: repeated StructuredEntry;
    }
    NamedTupleValue {
        2 values: repeated StructuredEntry;
    }
    StructuredEntry {
        1 key: string;
        2 value: optional StructuredValue;
    }
}

// Checkpoints.
messages! {
    BundleHeaderProto {
        1 num_shards: int32;
        2 endianness: int32;
    }
    BundleEntryProto {
        1 dtype: dtype;
        2 shape: optional TensorShapeProto;
        3 shard_id: int32;
        4 offset: int64;
        5 size: int64;
        6 crc32c: fixed32;
        7 slices: repeated TensorSliceProto;
    }
    TensorSliceProto {
        1 extent: repeated Extent;
    }
    /// Without a length, the whole axis.
    Extent {
        1 start: int64;
        2 length: optional int64;
    }
    TrackableObjectGraph {
        1 nodes: repeated TrackableObject;
    }
    TrackableObject {
        2 attributes: repeated SerializedTensor;
    }
    SerializedTensor {
        3 checkpoint_key: string;
    }
}
