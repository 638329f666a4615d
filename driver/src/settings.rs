//! The options that belong to one CPU, syntax or format, each set found by its type.

use std::any::Any;
use std::borrow::Cow;
use std::fmt::Debug;
use std::sync::Arc;

/// A type that can hold a target's options. Its default is what holds when no flag is given.
pub trait Settings: Any + Clone + Debug + Default + Send + Sync {}

impl<T: Any + Clone + Debug + Default + Send + Sync> Settings for T {}

/// At most one value of each [`Settings`] type.
#[derive(Clone, Debug, Default)]
pub struct SettingsMap {
    /// Clones of the map share a value until one of them changes it.
    values: Vec<Arc<dyn Any + Send + Sync>>,
}

impl SettingsMap {
    /// The value of this type, or else its default.
    pub fn get<T: Settings>(&self) -> Cow<'_, T> {
        self.values
            .iter()
            .find_map(|value| value.downcast_ref())
            .map_or_else(|| Cow::Owned(T::default()), Cow::Borrowed)
    }

    /// The value of this type, to be changed. It starts as its default.
    pub fn get_mut<T: Settings>(&mut self) -> &mut T {
        let own = self.get::<T>().into_owned();
        self.set(own);
        let last = self.values.last_mut().and_then(Arc::get_mut);
        last.and_then(|value| value.downcast_mut()).expect("`set` leaves its value last, and not shared")
    }

    /// Replaces the value of this type.
    pub fn set<T: Settings>(&mut self, value: T) {
        self.values.retain(|other| !other.is::<T>());
        self.values.push(Arc::new(value));
    }
}
