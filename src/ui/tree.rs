//! A release as a tree of objects.
