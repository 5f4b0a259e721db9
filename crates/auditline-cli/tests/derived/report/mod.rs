//! The HTML report

mod browser;
mod fixtures;
mod html;
mod large_trails;
mod list_subjects;
mod privacy;
mod sections;
mod sessions;
mod verdict;
