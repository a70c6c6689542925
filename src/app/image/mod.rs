//! The jobs of `bringup image`: [`render`] writes the files that install the targets, [`build`]
//! makes a golden image, and [`serve`] runs the boot server by itself.

pub mod build;
pub mod render;
pub mod serve;
