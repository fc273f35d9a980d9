//! A checkup that watches keep up to date.
