//! What a layer is built with: its arguments, settings and weights, and a builder.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

use litemill_ir::{Attr, Builder, DType, Error, Result, Tensor, Value, bail, ensure};

use crate::container::Container;
use crate::data::{Data, FromData, Masked};
use crate::layer::Layer;
use crate::{TensorFlowOp, table};

/// What all of a model's layers share.
pub struct Env<'a> {
    pub container: &'a Container,
    pub tensorflow_op: TensorFlowOp,
}

impl Env<'_> {
    /// Builds one call of `layer`.
    pub fn call(&self, b: &mut Builder, layer: &Layer, args: Vec<Data>, kwargs: Data) -> Result<Data> {
        let origin = layer.origin();
        let build = || {
            let Some(row) = table::find(layer) else { bail!("it is not supported") };
            let mut cx = Call { args, kwargs, ..Call::new(self, layer, b) };
            cx.set_origin(origin.clone());
            let output = row.build(&mut cx)?;
            cx.refuse_unread()?;
            Ok(match output {
                Data::Tensor(Masked { value, .. }) if row.keeps_mask => Data::Tensor(Masked { value, mask: cx.mask() }),
                output => output,
            })
        };
        build().map_err(|error: Error| error.at(&origin).help(table::PYTHON_ROUTE))
    }
}

/// One call of a layer. It is also the [`Builder`] for what the call becomes.
pub struct Call<'a> {
    pub b: Builder<'a>,
    pub env: &'a Env<'a>,
    pub layer: &'a Layer,
    pub args: Vec<Data>,
    pub kwargs: Data,
    /// The names of the keyword arguments and settings that have been asked for.
    read: RefCell<Vec<String>>,
}

impl<'a> Deref for Call<'a> {
    type Target = Builder<'a>;
    fn deref(&self) -> &Builder<'a> {
        &self.b
    }
}

impl DerefMut for Call<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.b
    }
}

impl<'a> Call<'a> {
    /// A call of `layer` without arguments.
    pub fn new(env: &'a Env<'a>, layer: &'a Layer, b: &'a mut Builder) -> Self {
        Self { b: b.reborrow(), env, layer, args: Vec::new(), kwargs: Data::None, read: RefCell::default() }
    }

    /// Calls a layer that this one holds. If this one is always called in training mode, so is that.
    pub fn call_inner(&mut self, layer: &Layer, args: Vec<Data>, mut kwargs: Data) -> Result<Data> {
        if self.flag("training")? && !kwargs.has("training") && !layer.is_function() {
            kwargs = Data::Dict(kwargs.entries().to_vec());
            kwargs.set("training", Data::Bool(true));
        }
        self.env.call(&mut self.b, layer, args, kwargs)
    }

    /// Says that the arguments with the space-separated `names` are taken care of, or don't change the result.
    pub fn accept(&self, names: &str) {
        self.read.borrow_mut().extend(names.split(' ').map(String::from));
    }

    /// A function has too many spellings to list them all, so an argument that nothing asked for is an error.
    fn refuse_unread(&self) -> Result<()> {
        if !self.layer.is_function() {
            return Ok(());
        }
        // Some versions of Keras 3 give every operation a layer's policy for types, which does nothing.
        self.accept(if self.layer.config.get("dtype").text().is_none() { "name dtype" } else { "name" });
        let settings = if self.layer.config.has("function") { &[] } else { self.layer.config.entries() };
        let read = self.read.borrow();
        let is_unread =
            |(key, data): &&(String, Data)| !matches!(data, Data::None | Data::Bool(false)) && !read.contains(key);
        match self.kwargs.entries().iter().chain(settings).find(is_unread) {
            Some((key, _)) => bail!("its argument `{key}` is not supported"),
            None => Ok(()),
        }
    }

    pub fn is_keras_2(&self) -> bool {
        !self.is_since((3, 0))
    }

    /// Whether the file is from this version of Keras or a later one. What masks do has changed several times, and a
    /// model means what it meant where it was trained.
    pub fn is_since(&self, version: (u32, u32)) -> bool {
        self.env.container.version >= version
    }

    /// The keyword argument, or else the setting, that has one of the space-separated `names`.
    pub fn named(&self, names: &str) -> &Data {
        self.accept(names);
        let found = names.split(' ').flat_map(|name| [self.kwargs.get(name), self.layer.config.get(name)]);
        found.into_iter().find(|data| **data != Data::None).unwrap_or(&Data::None)
    }

    /// The argument at `position`, which may also be given by one of `names`.
    pub fn argument(&self, position: usize, names: &str) -> &Data {
        self.args.get(position).unwrap_or_else(|| self.named(names))
    }

    pub fn setting<T: FromData>(&self, names: &str) -> Result<T> {
        let name = names.split(' ').next().unwrap_or_default();
        T::from_data(self.named(names)).ok_or_else(|| match self.named(names) {
            Data::None => Error::new(format!("its setting `{name}` is missing")),
            _ => Error::new(format!("its setting `{name}` has a value that is not supported")),
        })
    }

    pub fn setting_or<T: FromData>(&self, names: &str, default: T) -> Result<T> {
        Ok(self.setting::<Option<T>>(names)?.unwrap_or(default))
    }

    /// A flag that is false by default.
    pub fn flag(&self, name: &str) -> Result<bool> {
        self.setting_or(name, false)
    }

    pub fn text_or(&self, names: &str, default: &str) -> Result<String> {
        self.setting_or(names, default.into())
    }

    /// A setting with one entry for each of `count` axes, which one number stands for too.
    pub fn per_axis<T: FromData + Clone>(&self, names: &str, count: usize, default: T) -> Result<Vec<T>> {
        let entries = self.setting_or(names, vec![default])?;
        ensure!([1, count].contains(&entries.len()), "`{names}` needs {count} entries, not {}", entries.len());
        Ok(entries.into_iter().cycle().take(count).collect())
    }

    /// The tensors in the first argument.
    pub fn inputs(&self) -> Vec<Masked> {
        self.argument(0, "inputs sequences x").tensors()
    }

    /// The mask that was passed to the layer, or else the one that came with its first input.
    pub fn mask(&self) -> Option<Value> {
        let given = self.kwargs.get("mask").tensors().first().map(|mask| mask.value);
        given.or(self.inputs().first().and_then(|input| input.mask))
    }

    /// The first input as it is.
    pub fn raw_input(&self) -> Result<Value> {
        self.inputs().first().map(|input| input.value).ok_or_else(|| Error::new("it is called without a tensor"))
    }

    /// The first input, in the layer's own type if both are floats.
    pub fn input(&mut self) -> Result<Value> {
        let x = self.raw_input()?;
        self.autocast(x)
    }

    pub fn autocast(&mut self, x: Value) -> Result<Value> {
        let dtype = self.layer.compute_dtype()?;
        if dtype.is_float() && self.dtype(x).is_float() { self.cast(x, dtype) } else { Ok(x) }
    }

    /// The first input in the layer's own type, whatever it was.
    pub fn float_input(&mut self) -> Result<Value> {
        let (x, dtype) = (self.raw_input()?, self.layer.compute_dtype()?);
        self.cast(x, if dtype.is_float() { dtype } else { DType::F32 })
    }

    /// A weight in the type `dtype`, if the layer's settings call for it.
    pub fn optional_weight(&mut self, name: &str, dtype: DType) -> Result<Option<Value>> {
        let found = self.layer.weights.iter().find(|(slot, _)| slot.strip_prefix("cell/").unwrap_or(slot) == name);
        let Some((_, tensor)) = found else { return Ok(None) };
        let weight = self.tensor(tensor.clone());
        self.cast(weight, dtype).map(Some)
    }

    pub fn weight(&mut self, name: &str, dtype: DType) -> Result<Value> {
        self.optional_weight(name, dtype)?.ok_or_else(|| Error::new(format!("it has no weight `{name}`")))
    }

    /// `x` plus the weight `name`, if there is one.
    pub fn plus_weight(&mut self, x: Value, name: &str) -> Result<Value> {
        self.optional_weight(name, self.dtype(x))?.map_or(Ok(x), |bias| self.emit(x + bias))
    }

    /// A tensor, or a constant of nested lists, whose type is `dtype` if that is given.
    pub fn value_of(&mut self, data: &Data, dtype: Option<DType>) -> Result<Value> {
        if let Data::Tensor(tensor) = data {
            return dtype.map_or(Ok(tensor.value), |dtype| self.cast(tensor.value, dtype));
        }
        if let Some(first) = data.tensors().first() {
            let dtype = dtype.or(Some(self.dtype(first.value)));
            let parts = data.items().iter().map(|item| self.value_of(item, dtype)).collect::<Result<Vec<_>>>()?;
            return self.pack(&parts, 0);
        }
        let tensor = constant(data, dtype)?;
        Ok(self.tensor(tensor))
    }

    /// Counts `axis`, which may be negative, from the front of `x` and `added` new axes.
    pub fn axis(&self, x: Value, axis: i64, added: usize) -> Result<usize> {
        litemill_ir::normalise_axis(axis, self.known_rank(x)? + added)
    }

    /// The ascending axes of `x` in the setting `axis`, or else `default`.
    pub fn axes(&self, x: Value, default: &[i64]) -> Result<Vec<usize>> {
        let listed = self.setting_or("axis dim reduction_indices", default.to_vec())?;
        let mut axes = listed.into_iter().map(|axis| self.axis(x, axis, 0)).collect::<Result<Vec<_>>>()?;
        axes.sort_unstable();
        Ok(axes)
    }

    /// Applies `build` to `x` with its channels last, and gives the result in the layer's `data_format`.
    pub fn in_channels_last(
        &mut self,
        x: Value,
        build: impl FnOnce(&mut Self, Value) -> Result<Value>,
    ) -> Result<Value> {
        if !self.is_channels_first() || self.known_rank(x)? < 3 {
            return build(self, x);
        }
        let last = self.known_rank(x)? - 1;
        let x = self.move_axis(x, 1, last)?;
        let y = build(self, x)?;
        match self.known_rank(y)? {
            rank @ 3.. => self.move_axis(y, rank - 1, 1),
            _ => Ok(y),
        }
    }

    pub fn is_channels_first(&self) -> bool {
        self.named("data_format").text() == Some("channels_first")
    }

    /// The first result of one of TensorFlow's operators.
    pub fn tensorflow<const N: usize>(
        &mut self,
        op: &str,
        attributes: [(&str, Attr); N],
        operands: &[Value],
    ) -> Result<Value> {
        Ok((self.env.tensorflow_op)(&mut self.b, op, attributes.into_iter().collect(), operands, 1)?[0])
    }
}

/// The tensor that nested lists spell. Without a `dtype`, it has the one that Keras gives Python's numbers.
pub fn constant(data: &Data, dtype: Option<DType>) -> Result<Tensor> {
    let (mut shape, mut leaves) = (Vec::new(), vec![data]);
    while let Some(Data::List(first)) = leaves.first() {
        ensure!(
            leaves.iter().all(|leaf| matches!(leaf, Data::List(items) if items.len() == first.len())),
            "a constant is ragged"
        );
        shape.push(first.len());
        leaves = leaves.into_iter().flat_map(Data::items).collect();
    }
    let has = |test: fn(&Data) -> bool| leaves.iter().any(|leaf| test(leaf));
    let dtype = dtype.unwrap_or(match () {
        () if has(|leaf| matches!(leaf, Data::Text(_))) => DType::Str,
        () if has(|leaf| matches!(leaf, Data::Float(_))) => DType::F32,
        () if has(|leaf| matches!(leaf, Data::Bool(_))) => DType::Bool,
        () => DType::I32,
    });
    let not_constant = || Error::new(format!("an argument is not a constant of {dtype}"));
    let integer = |leaf: &&Data| match leaf {
        Data::Int(number) => Some(*number),
        Data::Bool(flag) => Some((*flag).into()),
        _ => None,
    };
    Ok(match leaves.iter().map(integer).collect::<Option<Vec<_>>>() {
        _ if dtype == DType::Str => {
            let strings = leaves.iter().map(|leaf| Some(leaf.text()?.to_owned().into())).collect::<Option<_>>();
            Tensor::from_strings(&shape, strings.ok_or_else(not_constant)?)?
        }
        Some(integers) => Tensor::from_i64s(dtype, &shape, integers)?,
        None => Tensor::from_f64s(
            dtype,
            &shape,
            leaves.into_iter().map(f64::from_data).collect::<Option<Vec<_>>>().ok_or_else(not_constant)?,
        )?,
    })
}
