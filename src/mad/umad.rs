//! The kernel's umad device.
//!
//! ibsim's shim intercepts only libc's `open`, `close`, `read`, `write`, `ioctl` and `poll`, and its descriptors are
//! unknown to the kernel. So the descriptor stays a plain integer, and no other call touches it.
#![allow(unsafe_code)]

use super::wire::{DIRECTED_SMP, Mad, PERFORMANCE, Request};
use super::{Received, Transport};
use nix::libc;
use std::io;
use std::os::fd::{IntoRawFd, OwnedFd, RawFd};
use std::time::{Duration, Instant};
use zerocopy::byteorder::big_endian::{U16, U32};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

const OLD_HEADER: usize = 56;
const MAD_HEADER: usize = 24;
const RECORD: usize = size_of::<Header>() + size_of::<Mad>();
const GSI_QKEY: u32 = 0x8001_0000;

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Header {
    agent: u32,
    status: u32,
    timeout_ms: u32,
    retries: u32,
    length: u32,
    qpn: U32,
    qkey: U32,
    lid: U16,
    route: [u8; 26],
    pkey_index: u16,
    reserved: [u8; 6],
}

#[derive(Default)]
#[repr(C)]
pub struct Registration {
    agent: u32,
    method_mask: [u32; 4],
    qpn: u8,
    class: u8,
    class_version: u8,
    rest: [u8; 5],
}

#[derive(Default)]
#[repr(C)]
pub struct Registration2 {
    agent: u32,
    qpn: u32,
    class: u8,
    class_version: u8,
    reserved: u16,
    flags: u32,
    method_mask: [u64; 2],
    rest: [u8; 8],
}

nix::ioctl_readwrite!(register_agent, 0x1b, 1, Registration);
nix::ioctl_readwrite!(register_agent2, 0x1b, 4, Registration2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Agent {
    Subnet,
    /// With the index of the P_Key that its requests carry.
    Performance {
        pkey_index: u16,
    },
}

pub struct Umad {
    fd: RawFd,
    subnet_agent: Option<u32>,
    performance_agent: Option<u32>,
    pkey_index: u16,
    header_size: usize,
    opened: Instant,
}

impl Umad {
    /// `device` must have been opened with libc's `open`, for reading and writing, without blocking.
    pub fn register(device: OwnedFd, agent: Agent) -> io::Result<Self> {
        let mut umad = Self {
            fd: device.into_raw_fd(),
            subnet_agent: None,
            performance_agent: None,
            pkey_index: 0,
            header_size: size_of::<Header>(),
            opened: Instant::now(),
        };
        match agent {
            Agent::Subnet => umad.subnet_agent = Some(umad.register_class(DIRECTED_SMP)?),
            Agent::Performance { pkey_index } => {
                umad.pkey_index = pkey_index;
                umad.performance_agent = Some(umad.register_class(PERFORMANCE)?);
                // To ask how the local port is. A planarized NIC's data device refuses it.
                umad.subnet_agent = umad.register_class(DIRECTED_SMP).ok();
            }
        }
        Ok(umad)
    }

    fn register_class(&mut self, class: u8) -> io::Result<u32> {
        let qpn = queue_pair_of(class);
        // An empty method mask claims no incoming requests, so a subnet manager on this port is not disturbed.
        let mut new = Registration2 {
            qpn: qpn.into(),
            class,
            class_version: 1,
            ..Registration2::default()
        };
        let mut old = Registration {
            qpn,
            class,
            class_version: 1,
            ..Registration::default()
        };
        // SAFETY: each ioctl gets the structure that its number names.
        match unsafe { register_agent2(self.fd, &mut new) } {
            Ok(_) => Ok(new.agent),
            Err(nix::Error::EINVAL | nix::Error::ENOTTY) => {
                unsafe { register_agent(self.fd, &mut old) }?;
                self.header_size = OLD_HEADER;
                Ok(old.agent)
            }
            Err(error) => Err(error.into()),
        }
    }

    fn read(&mut self) -> io::Result<Option<Received>> {
        let mut record = [0u8; RECORD];
        nix::Error::clear();
        // SAFETY: the buffer is at least as long as the count.
        let count = unsafe {
            libc::read(
                self.fd,
                record.as_mut_ptr().cast(),
                self.header_size + size_of::<Mad>(),
            )
        };
        let Ok(count) = usize::try_from(count) else {
            return nothing_yet().map(|()| None);
        };
        let (Ok((header, _)), Ok((mad, _))) = (
            Header::read_from_prefix(&record),
            Mad::read_from_prefix(&record[self.header_size..]),
        ) else {
            return Ok(None);
        };
        // A timeout hands back the start of the request.
        Ok(match count.saturating_sub(self.header_size) {
            length if length == size_of::<Mad>() && header.status == 0 => {
                Some(Received::Reply(mad))
            }
            length if length >= MAD_HEADER => Some(Received::TimedOut { tid: mad.tid.get() }),
            _ => None,
        })
    }
}

fn queue_pair_of(class: u8) -> u8 {
    if class == DIRECTED_SMP { 0 } else { 1 }
}

/// Sorts the last failure. The shim fails without setting errno when it has nothing.
fn nothing_yet() -> io::Result<()> {
    let error = io::Error::last_os_error();
    if matches!(error.raw_os_error(), Some(0 | libc::EAGAIN | libc::EINTR)) {
        Ok(())
    } else {
        Err(error)
    }
}

impl Transport for Umad {
    fn now(&self) -> Duration {
        self.opened.elapsed()
    }

    fn send(&mut self, request: &Request, timeout: Duration) -> io::Result<()> {
        let mut header = Header::new_zeroed();
        let qpn = u32::from(queue_pair_of(request.mad.class));
        let agent = if qpn == 0 {
            self.subnet_agent
        } else {
            self.performance_agent
        };
        header.agent = agent.ok_or(io::ErrorKind::Unsupported)?;
        header.pkey_index = self.pkey_index;
        header.timeout_ms = (timeout.as_millis() as u32).max(1);
        header.qpn = qpn.into();
        header.qkey = (qpn * GSI_QKEY).into();
        header.lid = request.lid.into();
        let mut record = [0u8; RECORD];
        record[..size_of::<Header>()].copy_from_slice(header.as_bytes());
        record[self.header_size..][..size_of::<Mad>()].copy_from_slice(request.mad.as_bytes());
        // SAFETY: the buffer is at least as long as the count.
        let written = unsafe {
            libc::write(
                self.fd,
                record.as_ptr().cast(),
                self.header_size + size_of::<Mad>(),
            )
        };
        if written < 0 {
            Err(io::Error::last_os_error())
        } else {
            Ok(())
        }
    }

    fn receive(&mut self, wait: Duration) -> io::Result<Option<Received>> {
        if let Some(received) = self.read()? {
            return Ok(Some(received));
        }
        let mut watched = libc::pollfd {
            fd: self.fd,
            events: libc::POLLIN,
            revents: 0,
        };
        nix::Error::clear();
        // SAFETY: one pollfd, as the count says.
        match unsafe { libc::poll(&mut watched, 1, wait.as_micros().div_ceil(1000) as i32) } {
            0 => Ok(None),
            1.. => self.read(),
            _ => nothing_yet().map(|()| None),
        }
    }
}

impl Drop for Umad {
    fn drop(&mut self) {
        // SAFETY: this is the descriptor's only owner.
        unsafe { libc::close(self.fd) };
    }
}

const _: () = assert!(
    size_of::<Header>() == 64
        && size_of::<Registration>() == 28
        && size_of::<Registration2>() == 40
);
