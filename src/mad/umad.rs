//! The kernel's umad device.
//!
//! ibsim's shim intercepts only libc's `open`, `close`, `read`, `write`, `ioctl` and `poll`, and
//! its descriptors are unknown to the kernel. So the descriptor stays a plain integer, and no other
//! call touches it.
#![allow(unsafe_code)]

use super::wire::{CLASS_VERSION, DIRECTED_SMP, Mad, PERFORMANCE, Request};
use super::{Received, Transport};
use nix::libc;
use std::io;
use std::os::fd::{IntoRawFd, OwnedFd, RawFd};
use std::time::{Duration, Instant};
use zerocopy::byteorder::big_endian::{U16, U32};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

/// The size of [`Header`] after REGISTER_AGENT, which leaves off the P_Key index.
const OLD_HEADER_SIZE: usize = 56;
/// What a timeout record holds of its request.
const MAD_HEADER_SIZE: usize = 24;
const LONGEST_RECORD: usize = size_of::<Header>() + size_of::<Mad>();

const SMI_QUEUE_PAIR: u8 = 0;
const GSI_QUEUE_PAIR: u8 = 1;
const GSI_QKEY: u32 = 0x8001_0000;

/// `ib_user_mad_hdr`, which stands before the MAD in each record that is read or written.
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

/// `ib_user_mad_reg_req`.
#[derive(Default)]
#[repr(C)]
struct Registration {
    agent: u32,
    method_mask: [u32; 4],
    qpn: u8,
    class: u8,
    class_version: u8,
    rest: [u8; 5],
}

/// `ib_user_mad_reg_req2`.
#[derive(Default)]
#[repr(C)]
struct Registration2 {
    agent: u32,
    qpn: u32,
    class: u8,
    class_version: u8,
    reserved: u16,
    flags: u32,
    method_mask: [u64; 2],
    rest: [u8; 8],
}

const _: () = assert!(size_of::<Header>() == 64);
const _: () = assert!(size_of::<Registration>() == 28);
const _: () = assert!(size_of::<Registration2>() == 40);

mod ioctl {
    const MAGIC: u8 = 0x1b;

    nix::ioctl_readwrite!(register_agent, MAGIC, 1, super::Registration);
    nix::ioctl_readwrite!(register_agent2, MAGIC, 4, super::Registration2);
}

/// The class of request that a descriptor is opened for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Agent {
    Subnet,
    /// With the index of the P_Key that its requests carry.
    Performance {
        pkey_index: u16,
    },
}

/// An open umad device, with its agents registered.
pub(crate) struct Umad {
    fd: RawFd,
    subnet_agent: Option<u32>,
    performance_agent: Option<u32>,
    pkey_index: u16,
    header_size: usize,
    opened: Instant,
}

impl Umad {
    /// `device` must have been opened with libc's `open`, for reading and writing, without
    /// blocking.
    pub(crate) fn register(device: OwnedFd, agent: Agent) -> io::Result<Self> {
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
        // An empty method mask claims no incoming requests, so a subnet manager on this port is not
        // disturbed.
        let mut new = Registration2 {
            qpn: qpn.into(),
            class,
            class_version: CLASS_VERSION,
            ..Registration2::default()
        };
        // SAFETY: the ioctl gets the structure that its number names.
        match unsafe { ioctl::register_agent2(self.fd, &mut new) } {
            Ok(_) => Ok(new.agent),
            Err(nix::Error::EINVAL | nix::Error::ENOTTY) => self.register_class_the_old_way(class),
            Err(error) => Err(error.into()),
        }
    }

    /// For where REGISTER_AGENT2 is unknown, as under ibsim.
    fn register_class_the_old_way(&mut self, class: u8) -> io::Result<u32> {
        let mut old = Registration {
            qpn: queue_pair_of(class),
            class,
            class_version: CLASS_VERSION,
            ..Registration::default()
        };
        // SAFETY: the ioctl gets the structure that its number names.
        unsafe { ioctl::register_agent(self.fd, &mut old) }?;
        self.header_size = OLD_HEADER_SIZE;
        Ok(old.agent)
    }

    fn record_size(&self) -> usize {
        self.header_size + size_of::<Mad>()
    }

    fn header_for(&self, request: &Request, timeout: Duration) -> io::Result<Header> {
        let mut header = Header::new_zeroed();
        let agent = if request.mad.is_smp() {
            self.subnet_agent
        } else {
            header.qkey = GSI_QKEY.into();
            self.performance_agent
        };
        header.agent = agent.ok_or(io::ErrorKind::Unsupported)?;
        header.pkey_index = self.pkey_index;
        // With 0, the kernel would drop the reply.
        header.timeout_ms = (timeout.as_millis() as u32).max(1);
        header.qpn = u32::from(queue_pair_of(request.mad.class)).into();
        header.lid = request.lid.into();
        Ok(header)
    }

    /// Does not wait.
    fn read(&mut self) -> io::Result<Option<Received>> {
        let mut record = [0u8; LONGEST_RECORD];
        nix::Error::clear();
        // SAFETY: the buffer is at least as long as the count.
        let count = unsafe { libc::read(self.fd, record.as_mut_ptr().cast(), self.record_size()) };
        match usize::try_from(count) {
            Ok(count) => Ok(decode(&record, self.header_size, count)),
            Err(_) => nothing_yet_or_last_error(),
        }
    }
}

fn queue_pair_of(class: u8) -> u8 {
    if class == DIRECTED_SMP {
        SMI_QUEUE_PAIR
    } else {
        GSI_QUEUE_PAIR
    }
}

/// `count` is how many bytes of the record were read.
fn decode(record: &[u8; LONGEST_RECORD], header_size: usize, count: usize) -> Option<Received> {
    let (header, _) = Header::read_from_prefix(record).ok()?;
    let (mad, _) = Mad::read_from_prefix(&record[header_size..]).ok()?;
    let mad_size = count.saturating_sub(header_size);
    if mad_size == size_of::<Mad>() && header.status == 0 {
        Some(Received::Reply(mad))
    } else if mad_size >= MAD_HEADER_SIZE {
        // A timeout hands back the start of the request.
        Some(Received::TimedOut { tid: mad.tid.get() })
    } else {
        None
    }
}

/// The shim fails without setting errno when it has nothing, so errno must have been cleared.
fn nothing_yet_or_last_error() -> io::Result<Option<Received>> {
    let error = io::Error::last_os_error();
    match error.raw_os_error() {
        Some(0 | libc::EAGAIN | libc::EINTR) => Ok(None),
        _ => Err(error),
    }
}

impl Transport for Umad {
    fn now(&self) -> Duration {
        self.opened.elapsed()
    }

    fn send(&mut self, request: &Request, timeout: Duration) -> io::Result<()> {
        let header = self.header_for(request, timeout)?;
        let mut record = [0u8; LONGEST_RECORD];
        record[..self.header_size].copy_from_slice(&header.as_bytes()[..self.header_size]);
        record[self.header_size..self.record_size()].copy_from_slice(request.mad.as_bytes());
        // SAFETY: the buffer is at least as long as the count.
        let written = unsafe { libc::write(self.fd, record.as_ptr().cast(), self.record_size()) };
        if written < 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(())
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
        let wait_ms = wait.as_micros().div_ceil(1000) as i32;
        nix::Error::clear();
        // SAFETY: one pollfd, as the count says.
        match unsafe { libc::poll(&mut watched, 1, wait_ms) } {
            0 => Ok(None),
            1.. => self.read(),
            _ => nothing_yet_or_last_error(),
        }
    }
}

impl Drop for Umad {
    fn drop(&mut self) {
        // SAFETY: this is the descriptor's only owner.
        unsafe { libc::close(self.fd) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Decodes a record with transaction id 9.
    fn decoded(status: u32, header_size: usize, count: usize) -> Option<Received> {
        let mut record = [0; LONGEST_RECORD];
        record[4..8].copy_from_slice(&status.to_ne_bytes());
        record[header_size + 15] = 9;
        decode(&record, header_size, count)
    }

    #[test]
    fn a_timeout_is_short_from_the_kernel_and_whole_from_ibsim() {
        let is_timeout = |received| matches!(received, Some(Received::TimedOut { tid: 9 }));
        assert!(is_timeout(decoded(110, 64, 88)));
        assert!(is_timeout(decoded(110, 56, 312)));
        assert!(matches!(decoded(0, 64, 320), Some(Received::Reply(mad)) if mad.tid == 9));
        assert!(decoded(0, 64, 87).is_none());
    }
}
