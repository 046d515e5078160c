//! Control flow and state.

use super::*;
use crate::Values;
use crate::ops::*;

impl Context<'_> {
    fn expect_regions<const N: usize>(&self) -> Result<[Region; N]> {
        self.regions.try_into().map_err(|_| Error::new(format!("expected {N} regions, found {}", self.regions.len())))
    }

    fn check_condition(&self, condition: Value) -> Result<()> {
        let ty = self.ty(condition);
        ensure!(ty.is_compatible(&Type::scalar(DType::Bool)), "a condition is a boolean scalar, not {ty}");
        Ok(())
    }

    /// The types of values that are either `a` or `b`.
    fn either(&self, a: &[Value], b: &[Value]) -> Result<Types> {
        ensure!(a.len() == b.len(), "expected {} values, found {}", a.len(), b.len());
        let join = |(&a, &b): (&Value, &Value)| {
            let (a, b) = (self.ty(a), self.ty(b));
            a.join(b).ok_or_else(|| Error::new(format!("one value can't be both {a} and {b}")))
        };
        a.iter().zip(b).map(join).collect()
    }

    /// The results of running `region`, whose open sizes may differ from run to run, on `arguments`.
    fn invoked(&self, region: Region, arguments: &[Value]) -> Result<Types> {
        self.either(self.arguments(region), arguments)?;
        Ok(self.general_types(self.yielded(region)).into())
    }
}

impl Infer for If {
    fn infer(&self, cx: &Context, [condition]: [Value; 1]) -> Result<Types> {
        cx.check_condition(condition)?;
        let [then, otherwise] = cx.expect_regions()?;
        ensure!(cx.arguments(then).is_empty() && cx.arguments(otherwise).is_empty(), "a branch takes no arguments");
        cx.either(cx.yielded(then), cx.yielded(otherwise))
    }
}

impl Infer for While {
    fn infer(&self, cx: &Context, initial: Values) -> Result<Types> {
        let [test, body] = cx.expect_regions()?;
        let &[condition] = cx.yielded(test) else { bail!("a loop's test yields one value") };
        cx.check_condition(condition)?;
        cx.either(&initial, cx.arguments(test))?;
        cx.either(&initial, cx.arguments(body))?;
        cx.either(&initial, cx.yielded(body))
    }
}

impl Infer for Call {
    fn infer(&self, cx: &Context, arguments: Values) -> Result<Types> {
        cx.invoked(cx.function(&self.callee)?.body, &arguments)
    }
}

impl Infer for Composite {
    fn infer(&self, cx: &Context, arguments: Values) -> Result<Types> {
        let [body] = cx.expect_regions()?;
        cx.invoked(body, &arguments)
    }
}

impl Infer for Yield {
    fn infer(&self, _: &Context, _: Values) -> Result<Types> {
        Ok(Types::new())
    }
}

impl Infer for Foreign {
    fn infer(&self, _: &Context, _: Values) -> Result<Types> {
        bail!("the result types of `{}` can't be inferred", self.name)
    }
}

impl Infer for ReadVar {
    fn infer(&self, cx: &Context, []: [Value; 0]) -> Result<Types> {
        Ok(smallvec![cx.variable(&self.variable)?.ty.clone()])
    }
}

impl Infer for AssignVar {
    fn infer(&self, cx: &Context, [value]: [Value; 1]) -> Result<Types> {
        let (declared, given) = (&cx.variable(&self.variable)?.ty, cx.ty(value));
        ensure!(declared.is_compatible(given), "the variable `{}` is {declared}, not {given}", self.variable);
        Ok(Types::new())
    }
}

impl Infer for TableFind {
    fn infer(&self, cx: &Context, [keys, default]: [Value; 2]) -> Result<Types> {
        let table = cx.table(&self.table)?;
        let (held, given) = ([table.keys.dtype(), table.values.dtype()], [cx.dtype(keys), cx.dtype(default)]);
        ensure!(held == given, "the table maps {} to {}, not {} to {}", held[0], held[1], given[0], given[1]);
        cx.check_scalars(&[default])?;
        cx.like(default, cx.shape(keys).clone())
    }
}
