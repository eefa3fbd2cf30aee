//! Renders workloads while more are being evaluated.

use std::sync::Barrier;
use std::sync::mpsc::{self, Receiver, Sender, TrySendError};

use crate::emit::{self, Output};
use crate::plan::Workload;

const CHUNK: usize = 16;
/// With more, workloads leave the cache before they are rendered.
const WAITING_CHUNKS: usize = 2;

/// Some items, and their position among the chunks.
type Chunk<T> = (usize, Vec<T>);

/// Renders what `produce` hands over, in order. Evaluation cannot leave its thread, so once there is enough to
/// share, a second one renders meanwhile; whenever that is busy, this one renders too.
pub fn alongside(produce: impl FnOnce(&mut dyn FnMut(Workload))) -> Vec<Output> {
    let mut done: Vec<Chunk<Output>> = Vec::new();
    let started = &Barrier::new(2);
    std::thread::scope(|scope| {
        let (sender, receiver) = mpsc::sync_channel::<Chunk<Workload>>(WAITING_CHUNKS);
        let (hand_back, rendered) = mpsc::channel::<Chunk<Workload>>();
        // Without a second thread the channel closes, and every chunk is rendered here.
        let mut work = cfg!(feature = "cli").then_some(move || {
            started.wait();
            render_all(receiver, hand_back)
        });
        let (mut helper, mut chunk, mut index) = (None, Vec::new(), 0);
        produce(&mut |workload| {
            chunk.push(workload);
            if chunk.len() < CHUNK {
                return;
            }
            if let Some(work) = work.take() {
                helper = std::thread::Builder::new().stack_size(16 << 20).spawn_scoped(scope, work).ok();
                // Unless this thread waits once, Linux often leaves both on one core for several milliseconds.
                if helper.is_some() {
                    started.wait();
                }
            }
            let full = std::mem::replace(&mut chunk, Vec::with_capacity(CHUNK));
            if let Err(TrySendError::Full(own) | TrySendError::Disconnected(own)) = sender.try_send((index, full)) {
                done.push(render(&own));
            }
            index += 1;
            drop(rendered.try_recv());
        });
        drop(sender);
        done.push(render(&(index, chunk)));
        if let Some(helper) = helper {
            done.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
    });
    done.sort_unstable_by_key(|(index, _)| *index);
    let mut all = Vec::with_capacity(done.len() * CHUNK);
    all.extend(done.into_iter().flat_map(|(_, outputs)| outputs));
    all
}

fn render((index, workloads): &Chunk<Workload>) -> Chunk<Output> {
    (*index, emit::workloads(workloads))
}

/// Each chunk is handed back, since memory is freed much faster by the thread that allocated it.
fn render_all(chunks: Receiver<Chunk<Workload>>, hand_back: Sender<Chunk<Workload>>) -> Vec<Chunk<Output>> {
    let mut done = Vec::new();
    for chunk in chunks {
        done.push(render(&chunk));
        // If nobody takes it any more, it is freed here.
        let _ = hand_back.send(chunk);
    }
    done
}
