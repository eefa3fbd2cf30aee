//! Renders workloads while more are being evaluated.

use std::sync::mpsc::{self, TrySendError};

use crate::emit::{self, Output};
use crate::plan::Workload;

const CHUNK: usize = 8;
const WAITING_CHUNKS: usize = 8;

/// Some items, and their position among the chunks.
type Chunk<T> = (usize, Vec<T>);

/// Renders what `produce` hands over, in order. Evaluation cannot leave its thread, so once there is enough to
/// share, a second one renders meanwhile; whenever that is busy, this one renders too.
pub fn alongside(produce: impl FnOnce(&mut dyn FnMut(Workload))) -> Vec<Output> {
    let render = |(index, workloads): Chunk<Workload>| (index, emit::workloads(&workloads));
    let mut done: Vec<Chunk<Output>> = Vec::new();
    std::thread::scope(|scope| {
        let (sender, receiver) = mpsc::sync_channel::<Chunk<Workload>>(WAITING_CHUNKS);
        // Without a second thread the channel closes, and every chunk is rendered here.
        let mut receiver = cfg!(feature = "cli").then_some(receiver);
        let (mut helper, mut chunk, mut index) = (None, Vec::new(), 0);
        produce(&mut |workload| {
            chunk.push(workload);
            if chunk.len() < CHUNK {
                return;
            }
            if let Some(receiver) = receiver.take() {
                let work = move || receiver.into_iter().map(render).collect::<Vec<_>>();
                helper = std::thread::Builder::new().stack_size(16 << 20).spawn_scoped(scope, work).ok();
            }
            let full = std::mem::replace(&mut chunk, Vec::with_capacity(CHUNK));
            if let Err(TrySendError::Full(own) | TrySendError::Disconnected(own)) = sender.try_send((index, full)) {
                done.push(render(own));
            }
            index += 1;
        });
        drop(sender);
        done.push(render((index, chunk)));
        if let Some(helper) = helper {
            done.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
    });
    done.sort_unstable_by_key(|(index, _)| *index);
    let mut all = Vec::with_capacity(done.len() * CHUNK);
    all.extend(done.into_iter().flat_map(|(_, outputs)| outputs));
    all
}
