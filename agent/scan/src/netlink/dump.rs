//! One netlink dump, read whole (the kernel's `userspace-api/netlink/intro.rst`).

use std::io;

use netlink_packet_core::{NLM_F_DUMP, NLM_F_DUMP_INTR, NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
use netlink_packet_route::RouteNetlinkMessage as Message;
use netlink_sys::{Socket, SocketAddr, protocols::NETLINK_ROUTE};

/// How many times a dump is tried, if changes keep interrupting it.
const TRIES: usize = 8;

/// Sends a dump request, and collects the values that `pick` returns for the messages.
pub(super) fn dump<T>(request: Message, mut pick: impl FnMut(Message) -> Option<T>) -> io::Result<Vec<T>> {
    let mut request = NetlinkMessage::from(request);
    request.header.flags = NLM_F_REQUEST | NLM_F_DUMP;
    request.finalize();
    let mut bytes = vec![0; request.buffer_len()];
    request.serialize(&mut bytes);
    for _ in 0..TRIES {
        let socket = Socket::new(NETLINK_ROUTE)?;
        socket.send_to(&bytes, &SocketAddr::new(0, 0), 0)?;
        if let Some(items) = read(|| Ok(socket.recv_from_full()?.0), &mut pick)? {
            return Ok(items);
        }
    }
    Err(io::Error::other("the host's network kept changing while it was read"))
}

/// Reads a dump to its end. None if the kernel says that a change interrupted the dump, which may then be incomplete.
fn read<T>(
    mut receive: impl FnMut() -> io::Result<Vec<u8>>,
    mut pick: impl FnMut(Message) -> Option<T>,
) -> io::Result<Option<Vec<T>>> {
    let mut items = Vec::new();
    loop {
        let datagram = receive()?;
        let mut rest = datagram.as_slice();
        while let Some(&[a, b, c, d, _, _, low, high]) = rest.first_chunk() {
            // The flag is read from the raw header, since it may be on a message that won't parse.
            if u16::from_ne_bytes([low, high]) & NLM_F_DUMP_INTR != 0 {
                return Ok(None);
            }
            let length = (u32::from_ne_bytes([a, b, c, d]) as usize).next_multiple_of(4).clamp(4, rest.len());
            let (message, after) = rest.split_at(length);
            rest = after;
            match NetlinkMessage::<Message>::deserialize(message).map(|message| message.payload) {
                Ok(NetlinkPayload::InnerMessage(message)) => items.extend(pick(message)),
                Ok(NetlinkPayload::Done(done)) if done.code < 0 => {
                    return Err(io::Error::from_raw_os_error(done.code.saturating_neg()));
                }
                Ok(NetlinkPayload::Done(_)) => return Ok(Some(items)),
                Ok(NetlinkPayload::Error(error)) => return Err(error.to_io()),
                // One exotic link that the parser doesn't know must not hide the others.
                Ok(_) | Err(_) => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(kind: u16, flags: u16, body: &[u8]) -> Vec<u8> {
        [&(16 + body.len() as u32).to_ne_bytes()[..], &kind.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], body].concat()
    }

    #[test]
    fn only_a_dump_that_ended_well_and_undisturbed_counts() {
        let count = |link_flags: u16, done_flags: u16, code: i32| {
            let done = message(libc::NLMSG_DONE as u16, done_flags, &code.to_ne_bytes());
            let mut datagrams = [message(libc::RTM_NEWLINK, link_flags, &[0; 16]), done].into_iter();
            read(|| Ok(datagrams.next().unwrap()), Some).map(|links| links.map(|links| links.len()))
        };
        assert_eq!(count(0, 0, 0).unwrap(), Some(1));
        assert_eq!([count(NLM_F_DUMP_INTR, 0, 0).unwrap(), count(0, NLM_F_DUMP_INTR, 0).unwrap()], [None; 2]);
        assert_eq!(count(0, 0, -libc::EMSGSIZE).unwrap_err().raw_os_error(), Some(libc::EMSGSIZE));
    }
}
