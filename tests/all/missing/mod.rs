//! What is missing or miscabled gives one finding, with its place and its hosts. What is uneven by
//! design gives none.

mod demo;
mod faults;
mod servers;
mod shapes;
mod site;
mod subnets;
