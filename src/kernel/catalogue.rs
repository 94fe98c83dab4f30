//! Turns the list of operators into the types that choose among them at run time.

/// Defines `Kernel`, and `AnyLink`: any operator that adds columns, as one type for chains.
macro_rules! catalogue {
    (
        summaries { $($summary:ident($summary_options:ty) => $summariser:ty,)* }
        labels { $($label:ident($label_options:ty) => $labeller:ty,)* }
    ) => {
        use std::borrow::Borrow;

        use serde::{Deserialize, Serialize};

        use crate::track::{Fix, Label, Table, Tabulate, Time};

        /// An operator with its options, which Python has checked.
        #[derive(Clone, Debug, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Kernel {
            $($summary($summary_options),)*
            $($label($label_options),)*
        }

        impl Kernel {
            fn run_alone<D: Driver>(&self, units: Units, driver: D) -> D::Outcome {
                match self {
                    $(Kernel::$summary(own) => driver.summarise(<$summariser>::new(own, units)),)*
                    $(Kernel::$label(own) => driver.label(<$labeller>::new(own, units)),)*
                }
            }

            /// None unless it is a summary.
            fn run_after<D: Driver>(
                &self,
                links: Links<AnyLink>,
                units: Units,
                driver: D,
            ) -> Option<D::Outcome> {
                match self {
                    $(Kernel::$summary(own) => {
                        Some(driver.summarise(Then { links, last: <$summariser>::new(own, units) }))
                    })*
                    _ => None,
                }
            }

            /// None unless it adds columns.
            fn link(&self, units: Units) -> Option<AnyLink> {
                match self {
                    $(Kernel::$label(own) => Some(AnyLink::$label(<$labeller>::new(own, units))),)*
                    _ => None,
                }
            }
        }

        enum AnyLink {
            $($label($labeller),)*
        }

        #[derive(Clone, Default, Serialize, Deserialize)]
        enum AnyState {
            #[default]
            Unseen,
            $($label(<$labeller as Operator>::State),)*
        }

        #[derive(Clone, Default, Serialize, Deserialize)]
        enum AnyValue {
            #[default]
            Blank,
            $($label(<$labeller as Tabulate>::Record),)*
        }

        impl Operator for AnyLink {
            type State = AnyState;
            type Output = Label<AnyValue>;

            fn push(&self, state: &mut AnyState, fix: Fix, emit: &mut impl FnMut(Self::Output)) {
                match (self, &mut *state) {
                    $((AnyLink::$label(link), AnyState::$label(own)) => {
                        link.push(own, fix, &mut |label| emit(label.map(AnyValue::$label)));
                    })*
                    $((AnyLink::$label(_), _) => {
                        *state = AnyState::$label(Default::default());
                        self.push(state, fix, emit);
                    })*
                }
            }

            fn advance(&self, state: &mut AnyState, now: Time, emit: &mut impl FnMut(Self::Output)) {
                $(if let (AnyLink::$label(link), AnyState::$label(own)) = (self, &mut *state) {
                    link.advance(own, now, &mut |label| emit(label.map(AnyValue::$label)));
                })*
            }

            fn finish(&self, state: AnyState, emit: &mut impl FnMut(Self::Output)) {
                match (self, state) {
                    $((AnyLink::$label(link), AnyState::$label(own)) => {
                        link.finish(own, &mut |label| emit(label.map(AnyValue::$label)));
                    })*
                    _ => {}
                }
            }

            fn held_since(&self, state: &AnyState) -> Option<Time> {
                match (self, state) {
                    $((AnyLink::$label(link), AnyState::$label(own)) => link.held_since(own),)*
                    _ => None,
                }
            }
        }

        impl Tabulate for AnyLink {
            type Record = AnyValue;

            fn tabulate(&self, records: &[impl Borrow<AnyValue>]) -> Table {
                match self {
                    $(AnyLink::$label(link) => {
                        let own = records.iter().map(|value| match value.borrow() {
                            AnyValue::$label(own) => Clone::clone(own),
                            _ => Default::default(),
                        });
                        link.tabulate(&own.collect::<Vec<_>>())
                    })*
                }
            }
        }
    };
}
