//! What small examples can't show: the blocked and threaded paths, unaligned bytes and limits.
//! `tests/mlir/eval` holds each operator's values.

use litemill_tensor::{Bytes, DType, Tensor};

use crate::*;

/// Random bytes at an odd address.
fn unaligned(random: &mut Generator, dtype: DType, shape: &[usize]) -> Tensor {
    let bytes: Vec<u8> = (0..=shape.iter().product::<usize>() * dtype.size()).map(|_| random.bits() as u8).collect();
    Tensor::from_bytes(dtype, shape, Bytes::from(bytes).slice(1..)).unwrap()
}

fn transposed_one_by_one(x: &Tensor, permutation: &[usize]) -> Vec<u8> {
    let (size, strides) = (x.dtype().size(), strided::strides_of(x.shape()));
    let element = |mut at: usize| {
        let mut source = 0;
        for &axis in permutation.iter().rev() {
            source += at % x.shape()[axis] * strides[axis] as usize;
            at /= x.shape()[axis];
        }
        &x.bytes()[source * size..][..size]
    };
    (0..x.len()).flat_map(element).copied().collect()
}

#[test]
fn transposes_agree_with_the_definition() {
    let random = &mut Generator::new(0);
    let mut cases = vec![(DType::U8, vec![1500, 1030], vec![1, 0]), (DType::U8, vec![3, 700, 900], vec![0, 2, 1])];
    for dtype in [DType::U8, DType::F16, DType::F32, DType::I64, DType::C128].repeat(40) {
        let rank = random.below(5);
        let shape = (0..rank).map(|_| random.below([1, 300, 300, 40, 20][rank])).collect();
        let mut permutation: Vec<usize> = (0..rank).collect();
        permutation.sort_by_cached_key(|_| random.bits());
        cases.push((dtype, shape, permutation));
    }
    for (dtype, shape, permutation) in cases {
        let x = unaligned(random, dtype, &shape);
        let agrees = transpose(&x, &permutation).unwrap().bytes() == transposed_one_by_one(&x, &permutation);
        assert!(agrees, "{dtype}{shape:?} by {permutation:?}");
    }
}

#[test]
fn float32_broadcasting_agrees_with_float64() {
    let random = &mut Generator::new(0);
    for _ in 0..200 {
        let shape: Vec<usize> = (0..4).map(|_| random.below(8)).collect();
        let [x, y] = [(); 2].map(|()| {
            let own: Vec<usize> = shape[random.below(5)..].iter().map(|&size| [1, size][random.below(2)]).collect();
            let floats = random.floats(Distribution::Normal, DType::F32, &own).unwrap();
            Tensor::from_bytes(DType::F32, &own, Bytes::from([&[0], floats.bytes()].concat()).slice(1..)).unwrap()
        });
        let wide = binary(BinaryFn::Sub, &cast(&x, DType::F64).unwrap(), &cast(&y, DType::F64).unwrap()).unwrap();
        assert_eq!(binary(BinaryFn::Sub, &x, &y), cast(&wide, DType::F32));
    }
}

#[test]
fn products_do_not_depend_on_the_thread_count() {
    let random = &mut Generator::new(0);
    for (rows, transposed) in [(1, false), (1, true), (70, false), (70, true)] {
        let shapes = [[rows, 300], if transposed { [701, 300] } else { [300, 701] }];
        let [x, y] = shapes.map(|shape| random.floats(Distribution::Normal, DType::F32, &shape).unwrap());
        let [alone, shared] = [1, 3].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| matmul(&x, &y, false, transposed).unwrap())
        });
        assert_eq!(alone, shared);
    }
}

#[test]
fn a_convolution_in_chunks_agrees_with_a_pool() {
    let x = Tensor::from_i64s(DType::F32, &[1, 300, 300, 2], (0..180_000).map(|at| at % 251)).unwrap();
    let sliding = Sliding { strides: &[1, 1], dilations: &[1, 1], padding: &Padding::Valid };
    let filter = broadcast(&Tensor::scalar(0.25f32), &[2, 2, 2, 1]).unwrap();
    let averages = pool(PoolFn::Average, &x, &[2, 2], &[1, 1], &Padding::Valid).unwrap();
    let convolved = conv(&x, &filter, &Tensor::scalar(0f32), FilterLayout::WindowInOut, sliding);
    assert_eq!(convolved, reduce(Reduction::Sum, &averages, &[3], true));
}

#[test]
fn huge_results_are_refused() {
    const HUGE: usize = 1 << 40;
    let (one, image) = (Tensor::scalar(1f32), zeros(DType::F32, &[1; 4]).unwrap());
    let nothing = zeros(DType::F32, &[1 << 20, 0, 1 << 20]).unwrap();
    for result in [
        broadcast(&one, &[HUGE, HUGE]),
        tile(&image, &[HUGE; 4]),
        pad(&image, &[[usize::MAX; 2]; 4], &one),
        range(&one, &Tensor::scalar(f32::INFINITY), &one),
        one_hot(&Tensor::scalar(0), HUGE, &one, &one, 0),
        resize(&image, [HUGE; 2], Interpolation::Bilinear, Sampling::HalfPixel),
        reduce(Reduction::Sum, &nothing, &[1], false),
        matmul(&zeros(DType::F32, &[HUGE, 0]).unwrap(), &zeros(DType::F32, &[0, HUGE]).unwrap(), false, false),
    ] {
        assert!(result.unwrap_err().0.contains("larger than the limit"));
    }
}

#[test]
fn what_tensorflow_refuses_is_refused() {
    let (x, zero) = (Tensor::vector(vec![1, -2]), Tensor::scalar(0));
    for (result, complaint) in [
        (binary(BinaryFn::FloorMod, &x, &zero), "divided by zero"),
        (binary(BinaryFn::Pow, &x, &x), "negative power"),
        (gather(&x, &x, 0, 0), "index -2 is out of range"),
        (mirror_pad(&x, &[[2, 0]], MirrorMode::Reflect), "cannot reflect-pad"),
        (range(&Tensor::scalar(1), &zero, &Tensor::scalar(2)), "do not lead"),
    ] {
        assert!(result.unwrap_err().0.contains(complaint), "{complaint}");
    }
}

#[test]
fn random_numbers_follow_their_distributions() {
    let random = &mut Generator::new(0);
    let moment = |x: Tensor, power| x.to_f64s().unwrap().iter().map(|x| x.powi(power)).sum::<f64>() / x.len() as f64;
    let uniform = random.floats(Distribution::Uniform, DType::BF16, &[20_000]).unwrap();
    assert!(uniform.to_f64s().unwrap().iter().all(|x| (0.0..1.0).contains(x)));
    assert!((moment(uniform, 1) - 0.5).abs() < 0.01);
    assert!((moment(random.floats(Distribution::Normal, DType::F32, &[20_000]).unwrap(), 2) - 1.0).abs() < 0.05);
    let logits = Tensor::new(&[1, 3], vec![0.0, f64::NEG_INFINITY, 3f64.ln()]).unwrap();
    assert!((moment(random.multinomial(&logits, 20_000, DType::I64).unwrap(), 1) - 1.5).abs() < 0.03);
}
