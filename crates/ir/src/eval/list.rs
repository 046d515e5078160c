//! Lists of tensors while a function runs.

use std::rc::Rc;

use litemill_kernels as kernels;

use crate::{DType, Dim, Error, Result, Shape, Tensor, ensure};

const MAX_LENGTH: usize = 1 << 24;

/// Clones share the elements, and a list that is not shared changes in place.
#[derive(Clone)]
pub(super) struct List {
    dtype: DType,
    declared: Shape,
    elements: Rc<Vec<Option<Tensor>>>,
}

impl List {
    pub(super) fn new(dtype: DType, element_shape: &Tensor, length: usize) -> Result<Self> {
        let sizes = kernels::integers(element_shape)?.into_iter().map(|size| usize::try_from(size).ok());
        let declared = if element_shape.rank() == 0 { Shape::Unranked } else { sizes.collect() };
        Self { dtype, declared, elements: Rc::default() }.resized(length)
    }

    pub(super) fn from_tensor(x: &Tensor) -> Result<Self> {
        let (&length, shape) = x.shape().split_first().ok_or_else(|| Error::new("a scalar has no slices"))?;
        let mut list = Self { dtype: x.dtype(), declared: shape.into(), elements: Rc::default() }.resized(length)?;
        let run = x.len() / length.max(1);
        for (index, element) in Rc::make_mut(&mut list.elements).iter_mut().enumerate() {
            *element = Some(x.flat_slice(index * run..(index + 1) * run)?.reshaped(shape)?);
        }
        Ok(list)
    }

    pub(super) fn len(&self) -> usize {
        self.elements.len()
    }

    pub(super) fn resized(mut self, length: usize) -> Result<Self> {
        ensure!(length <= MAX_LENGTH, "a list of {length} elements is longer than the limit of {MAX_LENGTH}");
        Rc::make_mut(&mut self.elements).resize(length, None);
        Ok(self)
    }

    pub(super) fn with(mut self, index: usize, element: Tensor) -> Result<Self> {
        self.check_index(index)?;
        Rc::make_mut(&mut self.elements)[index] = Some(element);
        Ok(self)
    }

    /// `inferred` is what the graph knows of the elements' shape.
    pub(super) fn get(&self, index: usize, inferred: &Shape) -> Result<Tensor> {
        self.check_index(index)?;
        self.elements[index].clone().map_or_else(|| self.unset_element(inferred), Ok)
    }

    /// `inferred` is what the graph knows of the elements' shape.
    pub(super) fn stack(&self, inferred: &Shape) -> Result<Tensor> {
        if self.elements.is_empty() {
            let shape = self.element_shape(inferred);
            let sizes = shape.dims().unwrap_or_default().iter().map(|dim| Dim::size(dim).unwrap_or(0));
            return Ok(kernels::zeros(self.dtype, &[0].into_iter().chain(sizes).collect::<Vec<_>>())?);
        }
        let unset = self.elements.iter().any(Option::is_none).then(|| self.unset_element(inferred)).transpose()?;
        let parts: Vec<Tensor> =
            self.elements.iter().filter_map(|set| set.as_ref().or(unset.as_ref())).cloned().collect();
        Ok(kernels::pack(&parts, 0)?)
    }

    /// The elements joined along their first axis, and the size of each along it.
    pub(super) fn concat(&self, inferred: &Shape) -> Result<[Tensor; 2]> {
        let parts = (0..self.len()).map(|index| self.get(index, inferred)).collect::<Result<Vec<_>>>()?;
        let lengths = parts.iter().map(|part| part.shape().first().map_or(0, |&size| size as i32)).collect();
        let joined = match parts.is_empty() {
            true => {
                let none = self.stack(inferred)?;
                none.reshaped(&[&[0], none.shape().get(2..).unwrap_or_default()].concat())?
            }
            false => kernels::concat(&parts, 0)?,
        };
        Ok([joined, Tensor::vector(lengths)])
    }

    fn check_index(&self, index: usize) -> Result<()> {
        ensure!(index < self.len(), "index {index} is out of range for a list of {}", self.len());
        Ok(())
    }

    fn element_shape(&self, inferred: &Shape) -> Shape {
        match self.elements.iter().flatten().next() {
            Some(element) => element.shape().into(),
            None => inferred.unify(&self.declared).unwrap_or_else(|| inferred.clone()),
        }
    }

    fn unset_element(&self, inferred: &Shape) -> Result<Tensor> {
        let sizes = self.element_shape(inferred).sizes();
        Ok(kernels::zeros(self.dtype, &sizes.ok_or_else(|| Error::new("an unset element's shape is unknown"))?)?)
    }
}
