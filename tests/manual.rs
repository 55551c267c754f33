//! What doctests cannot check in the manual: its tables, its quote of the compiler, and its links.

use std::collections::BTreeMap;
use std::fs::read_to_string;
use std::path::{Path, PathBuf};

use situ::data::Loader;
use situ::options::{AdamWOptions, Conv2dOptions, CrossEntropyOptions, Pool2dOptions};
use situ::prelude::*;
use situ::{Buffer, INFER, Pad, Resize, bf16, f16, s};

const README: &str = include_str!("../README.md");

fn pages() -> Vec<(PathBuf, String)> {
    let files = Path::new("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let pages = files.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages.chain(["README.md".into()]).map(|path| (path.clone(), read_to_string(path).unwrap())).collect()
}

/// The first fenced block of the README in this language.
fn block(language: &str) -> &'static str {
    README.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0
}

#[test]
fn the_readme_quotes_a_pinned_mistake_with_the_compilers_answer_and_its_fix() {
    let mistake = include_str!("compile_errors/mistakes/batch_left_behind.rs");
    assert!(mistake.ends_with(block("rust,compile_fail")));

    let answer = include_str!("compile_errors/mistakes/batch_left_behind.stderr");
    assert!(block("text").starts_with("error"));
    for quoted in block("text").lines() {
        assert!(answer.lines().any(|line| line == quoted), "the compiler does not say: {quoted}");
    }

    let (before, after) = block("diff").strip_prefix('-').unwrap().split_once('+').unwrap();
    assert_eq!(mistake.replace(before, after), include_str!("compile_errors/fixed/batch_left_behind.rs"));
}

#[test]
fn the_troubleshooting_page_has_the_compilers_bare_messages_by_their_text() {
    let page = include_str!("../docs/troubleshooting.md");
    let answers = [
        (include_str!("compile_errors/mistakes/sum_of_products.stderr"), "cannot add `"),
        (include_str!("compile_errors/mistakes/f32_on_the_left.stderr"), "cannot multiply `f32` by `&"),
    ];
    for (answer, words) in answers {
        assert!(answer.contains(words) && page.contains(words), "{words}");
    }
}

#[test]
fn every_page_with_rust_is_a_doctest() {
    for (path, _) in pages().iter().filter(|(_, text)| text.contains("```rust")) {
        let name = path.file_name().unwrap().display();
        assert!(include_str!("../docs/snippets.rs").contains(&format!("{name}\"")), "{name}");
    }
}

#[test]
fn every_link_within_the_repository_leads_to_a_file_and_a_heading() {
    let anchor_of = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
    };
    for (page, text) in pages() {
        let prose: String = text.split("```").step_by(2).collect();
        let links = prose.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_anchor =
                |text: String| text.lines().any(|line| line.starts_with('#') && anchor_of(line) == anchor);
            let leads_there = if anchor.is_empty() {
                target.exists()
            } else {
                read_to_string(&target).is_ok_and(has_anchor)
            };
            assert!(leads_there, "{} links to {link}", page.display());
        }
    }
}

#[test]
fn every_call_in_the_tables_for_other_libraries_is_compiled_below() {
    let compiled = include_str!("manual.rs").rsplit_once("mod pytorch_table {").unwrap().1;
    let page = include_str!("../docs/from-pytorch.md");
    for (heading, least) in [("| PyTorch | situ |", 40), ("| TensorFlow | situ |", 5)] {
        let rows = page.lines().skip_while(|line| *line != heading).skip(2);
        let cells = rows.map_while(|row| Some(row.split_once(" | ")?.1));
        let calls: Vec<_> = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
        assert!(calls.len() > least, "the table was not found");
        for call in calls {
            assert!(compiled.contains(&call.replace("\\|", "|")), "{call}");
        }
    }
}

#[allow(dead_code, unused_must_use, unused_variables, reason = "that it compiles is the test")]
mod pytorch_table {
    use super::*;

    #[derive(Module)]
    struct Parts<D: Device>(Param<D>, Buffer<D>);

    #[device_fn]
    fn formula(x: f32) -> f32 {
        x * x
    }

    fn tensors<D: Device>(
        [mut x, y, a, b]: [Tensor<D>; 4],
        ids: Tensor<D, i64>,
        mask: Tensor<D, bool>,
    ) -> Result<()> {
        Tensor::<Cuda<1>>::zeros([2, 3])?;
        Tensor::<Cpu, i64>::from_slice(&[1, 2], [2])?;
        situ::manual_seed(0);
        let state = situ::random_state();
        situ::set_random_state(state);
        _ = (x.to::<Auto>()?, x.to::<D>()?, x.to_async::<D>()?.wait()?);
        _ = (x.cast::<i64>()?, x.cast::<f16>()?, x.to_vec()?, x.item()?);
        _ = (Tensor::<D>::linspace(0.0, 1.0, 5)?, x.zeros_like()?);
        _ = (x.reshape([2, INFER])?, x.broadcast_to([4, 3])?);
        _ = (x.slice(s![.., 1..-1, ..;2, -1])?, x.narrow(-1, 2, 3)?);
        x.slice_assign(s![1..-1, 0], &y)?;
        _ = (x.index_select(0, &ids)?, x.masked_select(&mask)?, mask.nonzero()?);
        _ = (x.scatter(1, &ids, &y)?, x.index_add(0, &ids, &y)?, ids.one_hot(10)?, x.searchsorted(&y)?);
        let rows = x.unbind(0)?;
        _ = (Tensor::concat(&[&a, &b], 1)?, Tensor::stack_all(&rows, 0)?, x.split([2, 3], 1)?);
        _ = (x.flip(1)?, x.roll(2, 1)?, x.diagonal(0)?, x.tile([2, 3])?, x.repeat_interleave(2, 1)?);
        _ = (x.pad([(1, 1), (2, 0)], Pad::Reflect)?, x.resize([64, 64], Resize::Bilinear)?);
        Tensor::einsum("bij,bjk->bik", &[&a, &b])?;
        _ = (x.ln_1p()?, x.exp_m1()?, x.is_nan()?, x.rem(2)?);
        _ = (x.leaky_relu(0.01)?, x.elu(1.0)?, x.softplus()?, a.l1(&b)?, a.huber(&b, 1.0)?);
        _ = (x.norm(1)?, x.std(1)?, x.logsumexp(1)?);
        _ = (a.matmul(&b)?, x.ln()?, x.gt(0)?);
        _ = (mask.select(&a, &b)?, mask.select(0.0, &x)?);
        _ = (x.sum_all()?, x.sum_over([0, 2])?, x.sum_keep([1])?, x.max(1)?, x.argmax(1)?);
        _ = Cuda::<0>::memory()?.allocated;
        let step = || x.device();
        situ::record_transfers(step);
        Cuda::<0>::empty_cache()?;
        Cuda::<0>::set_memory_limit(Some(1 << 30))?;
        Ok(())
    }

    #[derive(Module)]
    struct Containers<D: Device, M: Module<D>>(Vec<M>, BTreeMap<String, M>, Param<D>);

    fn models<D: Device>(
        [x, h, c]: [Tensor<D>; 3],
        mut w: Param<D>,
        [first, second]: [nn::Linear<D>; 2],
        (path, rate): (&str, f64),
    ) -> Result<()> {
        _ = (x.conv1d(&w)?, x.conv_transpose2d(&w)?, x.adaptive_avg_pool2d([1, 1])?);
        x.max_pool2d_with(2, Pool2dOptions::new().ceil_mode(true))?;
        _ = (x.rms_norm(&w, 1e-6)?, x.normalize(1)?);
        nn::Conv2d::<D>::rectangular(3, 8, [1, 7], Conv2dOptions::new())?;
        let (lstm, attention) = (nn::Lstm::<D>::new(8, 16, 2)?, nn::MultiheadAttention::<D>::new(16, 4)?);
        _ = (lstm.forward_from(&x, (h, c))?, attention.forward(&x, &x, &x)?);
        nn::init::truncated_normal(&mut w, 0.0, 0.02, -2.0..=2.0)?;
        let mut model = (first, nn::Relu::new(), second);
        model.set_trainable_if(|name| name.contains("lora"));
        model.load_with(path, |name| Some(name.strip_prefix("model.")?.into()))?;
        AdamWOptions::new().rate_factor(|name| if name.starts_with("head") { 10.0 } else { 1.0 });
        _ = (optim::Schedule::linear(rate, 1000), optim::Schedule::step(rate, 30, 0.1));
        Ok(())
    }

    fn training<D: Device>(
        [x, logits, p, q, k, v]: [Tensor<D>; 6],
        y: Tensor<D, i64>,
        (images, labels): (Tensor<Cpu>, Tensor<Cpu, i64>),
        (model, embedding): (nn::Linear<Cpu>, nn::Embedding<D>),
        mut optimizer: optim::AdamW<D>,
    ) -> Result<()> {
        let model = model.to::<D>()?;
        let (mut model, path) = (model, "model.safetensors");
        let loss = logits.cross_entropy(&y)?;
        logits.cross_entropy_with(&y, CrossEntropyOptions::new().class_axis(1))?;
        _ = (x.nll(&y)?, x.kl_div(&p)?);
        _ = (q.attention(&k, &v)?, q.causal_attention(&k, &v)?);
        use situ::options::AttentionOptions;
        let (bias, mut graph) = (q.clone(), situ::Graph::<D>::new());
        q.attention_with(&k, &v, AttentionOptions::new().bias(&bias).scale(0.1))?;
        _ = (x.sort(1)?, x.topk(5, 1)?);
        let x = x.requires_grad();
        loss.backward()?.get(&x)?;
        {
            let (y, block, step) = (loss.clone(), nn::Linear::<D>::new(4, 2)?, || loss.backward());
            _ = (y.grad(&x)?, loss.backward_tracked()?);
            let rule = |upstream: &Tensor<D>| Ok([upstream.clone()]);
            y.with_gradient([&x], rule)?;
            situ::recompute(&block, &x, |block, x| block.forward(x))?;
            _ = (situ::profile(step), situ::detect_nan(step)?);
            graph.run(step)?;
        }
        optimizer.step(&mut model, &loss.backward()?)?;
        let mut gradients = loss.backward()?;
        gradients.clip_norm_of(&model, 1.0)?;
        situ::without_init(|| nn::Linear::<D>::new(4, 2))?;
        situ::no_grad(|| model.forward(&x))?;
        situ::mixed_precision::<bf16, _>(|| model.forward(&x))?;
        model.set_training(false);
        model.set_trainable(false);
        embedding.weight.tie();
        model.save(path)?;
        model.load(path)?;
        let loader = Loader::new((images, labels), 64).shuffle(7).workers(2);
        let world = situ::distributed::World::<D>::join()?;
        _ = (world.backward(&loss, &model)?, loader.shard(world.rank(), world.size()));
        Ok(())
    }
}
