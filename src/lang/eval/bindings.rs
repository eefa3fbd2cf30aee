//! Finds the value of a name, evaluating its `let` or `param` on first use.

use std::cell::RefCell;
use std::rc::Rc;

use super::scope::{Frame, Slot};
use super::{Evaluator, Scope, This, deeper};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::limits;
use crate::base::source::Span;
use crate::base::value::Value;
use crate::lang::syntax::ast::{Binding, BindingKind, Name};

impl<'a> Evaluator<'a> {
    /// A name that is not found has been reported by the check of names, which also sees branches that are not taken.
    pub(super) fn look_up(&self, name: &str, span: Span, scope: &Rc<Scope<'a>>) -> Value {
        let mut own_definition = None;
        for scope in scope.outward() {
            match &scope.frame {
                Frame::Loop { head, item, .. } if head.item.value == name => return item.clone(),
                Frame::Loop { head, key, .. } if head.key.as_ref().is_some_and(|key| key.value == name) => {
                    return key.clone();
                }
                Frame::Bindings(body, slots) => match body.bindings.get_full(name) {
                    // In `let x = x + 1`, the second `x` is an outer one if there is any.
                    Some((index, _, binding)) if is_within(binding, span) => {
                        own_definition = Some((binding, &slots[index], scope));
                    }
                    Some((index, _, binding)) => return self.force(binding, &slots[index], scope, span),
                    None => {}
                },
                _ => {}
            }
        }
        let module = self.module_of(scope);
        self.step(module.imports.len() as u64, span);
        for import in &module.imports {
            if let Frame::Bindings(body, slots) = &import.scope.frame
                && let Some((index, _, binding)) = body.bindings.get_full(name)
            {
                return self.force(binding, &slots[index], &import.scope, span);
            }
        }
        own_definition.map_or(Value::failed(span), |(binding, slot, scope)| self.force(binding, slot, scope, span))
    }

    /// Evaluates every binding of a scope, so that a mistake in an unused one is found too.
    pub(super) fn force_all(&self, scope: &Rc<Scope<'a>>) {
        if let Frame::Bindings(body, slots) = &scope.frame {
            for (binding, slot) in body.bindings.values().zip(slots) {
                self.force(binding, slot, scope, binding.name.span);
            }
        }
    }

    fn force(&self, binding: &'a Binding, slot: &RefCell<Slot>, scope: &Rc<Scope<'a>>, used_at: Span) -> Value {
        let state = slot.borrow().clone();
        let (value, chain) = match state {
            Slot::Done(value, chain) => (value, chain),
            Slot::Evaluating => return self.fail(self.cycle(binding, used_at), used_at),
            Slot::Waiting if self.forcing.borrow().len() > limits::CHAIN => {
                return self.fail(long_chain(used_at), used_at);
            }
            Slot::Waiting => {
                // Its scope and its slot take about as long as this many steps.
                self.step(5, used_at);
                slot.replace(Slot::Evaluating);
                self.forcing.borrow_mut().push(binding.name.value.clone());
                let outer_chain = self.chain.replace(0);
                let mut value = deeper(|| match &binding.kind {
                    BindingKind::Let(expr) => self.eval(expr, scope),
                    BindingKind::Param(param) => self.param(&binding.name, param, scope),
                });
                let chain = self.chain.replace(outer_chain);
                if chain > limits::CHAIN && !value.has_failure() {
                    value = self.fail(long_chain(binding.name.span), used_at);
                }
                self.forcing.borrow_mut().pop();
                slot.replace(Slot::Done(value.clone(), chain));
                (value, chain)
            }
        };
        self.chain.set(self.chain.get().max(chain + 1));
        value
    }

    fn cycle(&self, binding: &Binding, used_at: Span) -> Diagnostic {
        let name = &binding.name.value;
        let forcing = self.forcing.borrow();
        let start = forcing.iter().rposition(|other| other == name).unwrap_or(0);
        let path: Vec<&str> = forcing[start..].iter().take(12).chain([name]).map(|name| name.as_str()).collect();
        Diagnostic::new(Code::Cycle, used_at, format!("`{name}` depends on itself"))
            .label(binding.name.span, "defined here")
            .help(format!("break the cycle {}", path.join(" → ")))
    }

    pub(super) fn self_field(&self, field: &Name, span: Span, scope: &Rc<Scope<'a>>) -> Value {
        let this =
            scope.outward().find_map(|scope| if let Frame::This(this) = &scope.frame { Some(this) } else { None });
        // The check of names reports `self` outside a block, and fields that it does not have.
        let Some((this, index)) = this.zip(This::index(field)) else { return Value::failed(span) };
        match this.field(index) {
            Some(kind) => kind.clone().at(span),
            None => {
                let error = Diagnostic::new(
                    Code::SelfUse,
                    span,
                    format!("`self.{}` is not decided yet here", field.value),
                )
                .help(
                    "fields that decide the hardware or the cluster can read only `self.name`; share a value with \
                     `let`",
                );
                self.fail(error, span)
            }
        }
    }
}

fn long_chain(span: Span) -> Diagnostic {
    Diagnostic::new(Code::Limit, span, "this chain of references is longer than the limit of 1,000")
}

/// Whether a place is in the value of a `let`.
fn is_within(binding: &Binding, span: Span) -> bool {
    matches!(&binding.kind, BindingKind::Let(value) if value.span.contains(span))
}
