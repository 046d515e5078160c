//! The fused steps of optimisers, for training on the device.

use super::prelude::*;

const FORM: &str = "READ_VARIABLE, arithmetic, ASSIGN_VARIABLE";

/// Each gives the handle of the trained variable, which is the result of the operators on references.
pub(super) const LOWERINGS: &[Lowering] = &[
    op("ApplyGradientDescent ResourceApplyGradientDescent", FORM, |cx| {
        let [variable, rate, gradient] = cx.take()?;
        descend(cx, variable, rate * gradient)
    }),
    op("ApplyMomentum ResourceApplyMomentum", FORM, momentum),
    op("ResourceApplyKerasMomentum", FORM, keras_momentum),
    op("ApplyAdagrad ResourceApplyAdagrad ApplyAdagradV2 ResourceApplyAdagradV2", FORM, adagrad),
    op("ApplyAdadelta ResourceApplyAdadelta", FORM, adadelta),
    op("ApplyRMSProp ResourceApplyRMSProp", FORM, rms_prop),
    op("ApplyCenteredRMSProp ResourceApplyCenteredRMSProp", FORM, centred_rms_prop),
    op("ApplyAdam ResourceApplyAdam", FORM, adam),
    op("ResourceApplyAdamWithAmsgrad", FORM, amsgrad),
    op("ApplyAdaMax ResourceApplyAdaMax", FORM, ada_max),
];

/// Assigns to `variable` what `formula` makes of its contents, and gives that.
fn change(cx: &mut Cx, variable: Value, formula: impl FnOnce(Value) -> Expr) -> Result<Value> {
    let contents = cx.read(variable)?;
    cx.write(variable, formula(contents))
}

fn descend(cx: &mut Cx, variable: Value, step: Expr) -> Result<Value> {
    change(cx, variable, |weights| weights - step)?;
    Ok(variable)
}

/// Moves the running average in `variable` toward `sample`, and gives it.
fn average(cx: &mut Cx, variable: Value, sample: impl Into<Expr>, decay: Value) -> Result<Value> {
    change(cx, variable, |mean| mean + (sample.into() - mean) * (1.0 - decay))
}

fn momentum(cx: &mut Cx) -> Result<Value> {
    let [variable, sum, rate, gradient, momentum] = cx.take()?;
    let sum = change(cx, sum, |sum| sum * momentum + gradient)?;
    let direction = if cx.flag("use_nesterov")? { sum * momentum + gradient } else { sum.into() };
    descend(cx, variable, direction * rate)
}

fn keras_momentum(cx: &mut Cx) -> Result<Value> {
    let [variable, velocity, rate, gradient, momentum] = cx.take()?;
    let velocity = change(cx, velocity, |velocity| velocity * momentum - gradient * rate)?;
    let step = if cx.flag("use_nesterov")? { gradient * rate - velocity * momentum } else { -velocity };
    descend(cx, variable, step)
}

fn adagrad(cx: &mut Cx) -> Result<Value> {
    let ([variable, squares, rate], rest) = cx.take_first()?;
    let Some((&gradient, epsilon)) = rest.split_last() else { bail!("the gradient is missing") };
    let squares = match cx.attr_or("update_slots", true)? {
        true => change(cx, squares, |squares| squares + gradient.square())?,
        false => cx.read(squares)?,
    };
    let size = epsilon.iter().fold(squares.sqrt(), |size, &epsilon| size + epsilon);
    descend(cx, variable, gradient * rate / size)
}

fn adadelta(cx: &mut Cx) -> Result<Value> {
    let [variable, squares, past_steps, rate, decay, epsilon, gradient] = cx.take()?;
    let squares = average(cx, squares, gradient.square(), decay)?;
    let step_squares = cx.read(past_steps)?;
    let step = cx.emit((step_squares + epsilon).sqrt() / (squares + epsilon).sqrt() * gradient)?;
    average(cx, past_steps, step.square(), decay)?;
    descend(cx, variable, step * rate)
}

fn rms_prop(cx: &mut Cx) -> Result<Value> {
    let [variable, squares, velocity, rate, decay, momentum, epsilon, gradient] = cx.take()?;
    let squares = average(cx, squares, gradient.square(), decay)?;
    let step = change(cx, velocity, |velocity| velocity * momentum + gradient * rate / (squares + epsilon).sqrt())?;
    descend(cx, variable, step.into())
}

fn centred_rms_prop(cx: &mut Cx) -> Result<Value> {
    let [variable, mean, squares, velocity, rate, decay, momentum, epsilon, gradient] = cx.take()?;
    let variance = average(cx, squares, gradient.square(), decay)? - average(cx, mean, gradient, decay)?.square();
    let step = change(cx, velocity, |velocity| velocity * momentum + gradient * rate / (variance + epsilon).sqrt())?;
    descend(cx, variable, step.into())
}

/// Adam's learning rate, corrected for the averages having begun at zero.
fn corrected(rate: Value, beta1_power: Value, beta2_power: Value) -> Expr {
    rate * (1.0 - beta2_power).sqrt() / (1.0 - beta1_power)
}

fn adam(cx: &mut Cx) -> Result<Value> {
    let [variable, mean, squares, beta1_power, beta2_power, rate, beta1, beta2, epsilon, gradient] = cx.take()?;
    let (mean, squares) = (average(cx, mean, gradient, beta1)?, average(cx, squares, gradient.square(), beta2)?);
    let direction = if cx.flag("use_nesterov")? { gradient * (1.0 - beta1) + mean * beta1 } else { mean.into() };
    descend(cx, variable, direction * corrected(rate, beta1_power, beta2_power) / (squares.sqrt() + epsilon))
}

fn amsgrad(cx: &mut Cx) -> Result<Value> {
    let [variable, mean, squares, peak, beta1_power, beta2_power, rate, beta1, beta2, epsilon, gradient] = cx.take()?;
    let (mean, squares) = (average(cx, mean, gradient, beta1)?, average(cx, squares, gradient.square(), beta2)?);
    let peak = change(cx, peak, |peak| peak.maximum(squares))?;
    descend(cx, variable, mean * corrected(rate, beta1_power, beta2_power) / (peak.sqrt() + epsilon))
}

fn ada_max(cx: &mut Cx) -> Result<Value> {
    let [variable, mean, peak, beta1_power, rate, beta1, beta2, epsilon, gradient] = cx.take()?;
    let mean = average(cx, mean, gradient, beta1)?;
    let peak = change(cx, peak, |peak| (peak * beta2).maximum(gradient.abs()))?;
    descend(cx, variable, rate / (1.0 - beta1_power) * (mean / (peak + epsilon)))
}
