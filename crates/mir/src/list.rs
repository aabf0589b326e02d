use std::marker::PhantomData;
use std::ops::{Index, IndexMut, Range};

/// A run of neighbouring items in a [`Pool`].
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct List<T> {
    start: u32,
    len: u32,
    item: PhantomData<fn() -> T>,
}

impl<T> List<T> {
    /// No items.
    pub const EMPTY: List<T> = List::new(0, 0);

    /// The `len` items from index `start`.
    #[inline]
    pub const fn new(start: u32, len: u32) -> List<T> {
        List { start, len, item: PhantomData }
    }

    /// The index of the first item.
    #[inline]
    pub const fn start(self) -> usize {
        self.start as usize
    }

    /// The number of items.
    #[inline]
    pub const fn len(self) -> usize {
        self.len as usize
    }

    /// Whether there are no items.
    #[inline]
    pub const fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The items' indices in their pool.
    #[inline]
    pub const fn range(self) -> Range<usize> {
        self.start()..self.start() + self.len()
    }
}

impl<T> Clone for List<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for List<T> {}

impl<T> Default for List<T> {
    fn default() -> Self {
        List::EMPTY
    }
}

/// Storage for many short lists. It only grows, and is cleared as a whole.
#[derive(Clone, Debug)]
pub struct Pool<T> {
    /// Every item of every list, and the items of lists that were since replaced.
    pub items: Vec<T>,
}

impl<T: Copy> Pool<T> {
    /// Stores a new list.
    #[inline]
    pub fn add(&mut self, items: impl IntoIterator<Item = T>) -> List<T> {
        let start = self.items.len();
        self.items.extend(items);
        self.since(start)
    }

    /// The items added since the pool held `start` of them.
    #[inline]
    pub fn since(&self, start: usize) -> List<T> {
        List::new(start as u32, (self.items.len() - start) as u32)
    }

    /// Appends to `list`. This takes constant time if `list` is the newest, and copies it otherwise.
    #[inline]
    pub fn push(&mut self, list: &mut List<T>, item: T) {
        if list.range().end != self.items.len() {
            self.move_to_end(list);
        }
        self.items.push(item);
        list.len += 1;
    }

    fn move_to_end(&mut self, list: &mut List<T>) {
        let start = self.items.len();
        self.items.extend_from_within(list.range());
        *list = self.since(start);
    }

    /// Forgets every list and keeps the memory.
    pub fn clear(&mut self) {
        self.items.clear();
    }
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Pool { items: Vec::new() }
    }
}

impl<T> Index<List<T>> for Pool<T> {
    type Output = [T];

    #[inline]
    fn index(&self, list: List<T>) -> &[T] {
        &self.items[list.range()]
    }
}

impl<T> IndexMut<List<T>> for Pool<T> {
    #[inline]
    fn index_mut(&mut self, list: List<T>) -> &mut [T] {
        &mut self.items[list.range()]
    }
}
