//! Renders workloads while more are being evaluated.

use std::sync::mpsc::{self, TrySendError};

use crate::emit::{self, Output};
use crate::plan::Workload;

/// Handing workloads to the other thread one by one would take as long as rendering them.
const CHUNK_SIZE: usize = 16;
const WAITING_CHUNKS: usize = 2;
const STACK_BYTES: usize = 16 << 20;

/// Some items, and their position among the chunks.
type Chunk<T> = (usize, Vec<T>);

/// Renders what `produce` hands over, in order. Evaluation cannot leave its thread, so a second one renders
/// meanwhile. Whenever that one is busy or could not be started, this one renders too.
pub fn alongside(produce: impl FnOnce(&mut dyn FnMut(Workload))) -> Vec<Output> {
    let mut done: Vec<Chunk<Output>> = Vec::new();
    std::thread::scope(|scope| {
        let (sender, receiver) = mpsc::sync_channel::<Chunk<Workload>>(WAITING_CHUNKS);
        let work = move || receiver.into_iter().map(render).collect::<Vec<_>>();
        let mut helper = None;
        if cfg!(feature = "cli") {
            helper = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).ok();
        } else {
            drop(work);
        }
        let mut chunk = Vec::new();
        let mut index = 0;
        produce(&mut |workload| {
            chunk.push(workload);
            if chunk.len() < CHUNK_SIZE {
                return;
            }
            let sent = sender.try_send((index, std::mem::take(&mut chunk)));
            if let Err(TrySendError::Full(own) | TrySendError::Disconnected(own)) = sent {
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
    done.into_iter().flat_map(|(_, outputs)| outputs).collect()
}

fn render((index, workloads): Chunk<Workload>) -> Chunk<Output> {
    (index, workloads.iter().map(emit::workload).collect())
}
