//! Raises the precision of the nodes that do the most damage, until the outputs are accurate enough.
//!
//! A group's damage is measured with only its nodes quantized. Damages nearly add up, so their sum tells when it is worth
//! measuring the whole model again.

use itertools::Itertools;
use litemill_ir::{Error, Node, Result};

use crate::calibrate::Runner;
use crate::measure::{Trial, damage_at};
use crate::plan::{Job, Plan, describe};
use crate::{Report, Settings};

/// Below this ratio, in decibels, a result is noise.
const NOISE: f64 = 6.0;
/// Once layers must be raised, the aim lies this many decibels above the target, so that it holds on other data too.
const MARGIN: f64 = 2.0;
/// The nodes are first divided into at most this many groups.
const MAX_GROUPS: usize = 24;
/// A group is measured on about this many products.
const GLANCE_WORK: f64 = 1e9;
/// Groups are halved, to find the nodes at fault within them, until this many products have been spent on that.
const HALVING_WORK: f64 = 1e10;

/// Measures `plan`, and improves it if it must and may.
pub(crate) fn settle(job: &Job, runner: &Runner, plan: &mut Plan) -> Result<Report> {
    let (settings, requested) = (job.settings, plan.clone());
    let target = settings.min_sqnr.unwrap_or(Settings::DEFAULT_MIN_SQNR);
    let mut trial = Trial::new(job, runner, plan)?;
    let mut measurement = trial.measure()?;
    if measurement.damage() > damage_at(target) && !settings.integer_only {
        let (mut search, aim) = (Search::new(job, runner, plan)?, damage_at(target + MARGIN));
        let mut allowance = aim;
        while measurement.damage() > aim && search.raise_until(plan, allowance)? {
            plan.drop_idle_islands(job);
            trial = Trial::new(job, runner, plan)?;
            measurement = trial.measure()?;
            allowance = search.predicted() * (aim / measurement.damage()).min(0.8);
        }
    }
    let report = Report::new(job, runner, &trial, &measurement, [&requested, plan])?;
    let floor = settings.min_sqnr.map_or(NOISE, |target| target.min(NOISE));
    match report.outputs.iter().find(|output| output.decibels < floor).filter(|_| settings.integer_only) {
        None => Ok(report),
        Some(output) => {
            let start = report.first_noisy_layer().map_or(String::new(), |layer| format!(", from `{}` on", layer.name));
            let message = format!("in integers alone, `{}` is noise{start}: {:.1} dB", output.name, output.decibels);
            Err(Error::new(message).help(format!(
                "leave out `--integer-only` and `--io-type` so that layers can stay in float, try `--quantize int16x8`, or \
                 accept it with `--min-sqnr={}`",
                output.decibels.floor().max(-999.0)
            )))
        }
    }
}

struct Group {
    nodes: Vec<Node>,
    damage: f64,
}

struct Search<'a> {
    job: &'a Job<'a>,
    runner: &'a Runner<'a>,
    groups: Vec<Group>,
    samples: usize,
    halvings_left: usize,
}

impl<'a> Search<'a> {
    fn new(job: &'a Job<'a>, runner: &'a Runner<'a>, plan: &Plan) -> Result<Self> {
        let work = job.statistics.work.max(1.0);
        let samples = ((GLANCE_WORK / work) as usize).clamp(2, 32);
        let halvings_left = ((HALVING_WORK / (2.0 * samples as f64 * work)) as usize).clamp(4, 64);
        let mut search = Self { job, runner, groups: Vec::new(), samples, halvings_left };
        first_groups(job, plan).into_iter().try_for_each(|nodes| search.add(plan, nodes))?;
        Ok(search)
    }

    /// Measures those of `nodes` that are still quantized, as a group.
    fn add(&mut self, plan: &Plan, mut nodes: Vec<Node>) -> Result<()> {
        nodes.retain(|node| plan.0.contains_key(node));
        if !nodes.is_empty() {
            let alone = Plan(nodes.iter().map(|&node| (node, plan.of(node))).collect());
            let damage = Trial::new(self.job, self.runner, &alone)?.glance(self.samples)?.damage();
            self.groups.push(Group { nodes, damage });
        }
        Ok(())
    }

    fn predicted(&self) -> f64 {
        self.groups.iter().map(|group| group.damage).sum()
    }

    /// Raises at least one group, and more until the damage is within `allowance`. Says whether any was left to raise.
    fn raise_until(&mut self, plan: &mut Plan, allowance: f64) -> Result<bool> {
        let mut has_raised = false;
        while let Some(worst) = self.groups.iter().position_max_by(|a, b| a.damage.total_cmp(&b.damage)) {
            if has_raised && self.predicted() <= allowance {
                break;
            }
            let mut nodes = self.groups.remove(worst).nodes;
            if nodes.len() > 1 && self.halvings_left > 0 {
                self.halvings_left -= 1;
                let half = nodes.split_off(nodes.len() / 2);
                self.add(plan, half)?;
            } else {
                nodes.iter().for_each(|&node| plan.set(node, self.job.possible(node, plan.of(node).raised())));
                has_raised = true;
            }
            self.add(plan, nodes)?;
        }
        Ok(has_raised)
    }
}

/// Each node on its own if there are few. Otherwise those that play one part in each block of a model go together.
fn first_groups(job: &Job, plan: &Plan) -> Vec<Vec<Node>> {
    let g = job.g;
    let shapes = |node| g.operands(node).iter().take(2).map(|&operand| g.ty(operand).without_symbols()).join(" ");
    let likenesses: [&dyn Fn(Node) -> String; 3] =
        [&|node| node.index().to_string(), &|node| describe(g, node) + &shapes(node), &|node| describe(g, node)];
    let mut groups = Vec::new();
    for likeness in likenesses {
        groups = plan.0.keys().copied().into_group_map_by(|&node| likeness(node)).into_values().sorted().collect();
        if groups.len() <= MAX_GROUPS {
            break;
        }
    }
    groups
}
