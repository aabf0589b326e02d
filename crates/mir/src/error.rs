use std::fmt;

/// The result of reading, building or compiling.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input is malformed, or the API was misused.
    Invalid,
    /// The input is valid but past what Tinsel compiles. Another backend may accept it.
    Unsupported,
    /// The operating system or a driver refused.
    System,
    /// Tinsel caught itself in a mistake.
    Internal,
}

/// A failure, with the function that it happened in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    message: String,
    function: Option<String>,
    offset: Option<usize>,
    library: Option<usize>,
}

impl Error {
    /// An error of any kind.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Error {
        Error(Box::new(Details {
            kind,
            message: message.to_string(),
            function: None,
            offset: None,
            library: None,
        }))
    }

    /// An [`ErrorKind::Invalid`] error.
    #[cold]
    pub fn invalid(message: impl fmt::Display) -> Error {
        Error::new(ErrorKind::Invalid, message)
    }

    /// An [`ErrorKind::Unsupported`] error that names `construct`.
    #[cold]
    pub fn unsupported(construct: impl fmt::Display) -> Error {
        Error::new(ErrorKind::Unsupported, format_args!("unsupported: {construct}"))
    }

    /// An [`ErrorKind::Internal`] error.
    #[cold]
    pub fn internal(message: impl fmt::Display) -> Error {
        Error::new(ErrorKind::Internal, format_args!("internal error: {message}"))
    }

    /// Names the function, unless one is named already.
    #[cold]
    #[must_use]
    pub fn in_function(mut self, name: impl fmt::Display) -> Error {
        self.0.function.get_or_insert_with(|| name.to_string());
        self
    }

    /// Points at a byte of the input text, unless a place is known already.
    #[cold]
    #[must_use]
    pub fn at(mut self, offset: usize) -> Error {
        self.0.offset.get_or_insert(offset);
        self
    }

    /// Says that the failure is in one of the libraries that the input was linked with.
    #[cold]
    #[must_use]
    pub fn in_library(mut self, index: usize) -> Error {
        self.0.library = Some(index);
        self
    }

    /// The index of the linked library that the failure is in. The offset is then into that library.
    pub fn library(&self) -> Option<usize> {
        self.0.library
    }

    /// Why the operation failed.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The name of the function, if the failure is inside one.
    pub fn function(&self) -> Option<&str> {
        self.0.function.as_deref()
    }

    /// The byte offset into the input, if that was text.
    pub fn offset(&self) -> Option<usize> {
        self.0.offset
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(function) = &self.0.function {
            write!(f, "in function `{function}`: ")?;
        }
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}
