//! The frames in a pcap or pcapng file.

use std::io::{self, Read};

use arpscope_notation::Mac;
use pcap_file::{
    DataLink,
    pcap::PcapReader,
    pcapng::{Block, PcapNgReader},
};
use pnet::packet::ethernet::EtherType;

use crate::Observation;

const PCAPNG_MAGIC: [u8; 4] = [0x0a, 0x0d, 0x0d, 0x0a];
/// A pcapng file may declare at most this many interfaces, because the reader keeps them all in memory.
const MAX_INTERFACES: usize = 4096;

/// Why a capture could not be read to its end.
#[derive(Debug, thiserror::Error)]
pub enum CaptureError {
    /// The file starts with neither format's header.
    #[error("it is not a pcap or pcapng file")]
    NotACapture,
    /// No interface in the file has a link type that carries ARP.
    #[error("its link type is {0:?}, and only Ethernet and Linux cooked captures hold ARP")]
    LinkType(DataLink),
    /// The file ends early, or has a block that can't be read.
    #[error("it is cut short or damaged after {frames} frames")]
    Damaged {
        /// How many frames were read before the damage.
        frames: u64,
    },
    /// Reading the file failed.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// One frame of a capture, whatever its link type.
#[derive(Clone, Copy, Debug)]
pub struct Captured<'a> {
    /// The sender's MAC, from the link-layer header.
    pub source: Mac,
    /// The frame's EtherType, or an IEEE 802.3 length.
    pub ether_type: u16,
    /// The bytes after the link-layer header.
    pub payload: &'a [u8],
    /// When the frame was captured, in seconds since 1970. Zero if the file doesn't say.
    pub second: u32,
    /// False if the capture may be of several interfaces at once.
    pub is_of_one_link: bool,
}

impl Captured<'_> {
    /// The frame's observation, or None if the frame is not valid ARP.
    pub fn observation(&self) -> Option<Observation> {
        Observation::parse_payload(EtherType(self.ether_type), self.payload).ok()
    }
}

/// Hands the observation in each ARP frame of a capture to `visit`, including those before any damage.
pub fn read_capture(source: impl Read, mut visit: impl FnMut(Observation)) -> Result<(), CaptureError> {
    read_frames(source, |frame| {
        if let Some(observation) = frame.observation() {
            visit(observation);
        }
    })
}

/// Hands each frame of a capture to `visit`, including those before any damage.
pub fn read_frames(mut source: impl Read, mut visit: impl FnMut(Captured<'_>)) -> Result<(), CaptureError> {
    let mut magic = Vec::new();
    source.by_ref().take(4).read_to_end(&mut magic)?;
    let source = magic.as_slice().chain(source);
    let mut frames = 0;
    if magic == PCAPNG_MAGIC {
        let mut reader = PcapNgReader::new(source).map_err(|_| CaptureError::NotACapture)?;
        while let Some(block) = reader.next_block() {
            let (block, state) = block.map_err(|_| CaptureError::Damaged { frames })?;
            let (interface, data, second) = match &block {
                Block::EnhancedPacket(packet) => {
                    (packet.interface_id as usize, &packet.data, packet.timestamp.as_secs())
                }
                Block::Packet(packet) => (usize::from(packet.interface_id), &packet.data, 0),
                Block::SimplePacket(packet) => (0, &packet.data, 0),
                _ if state.interfaces().len() > MAX_INTERFACES => return Err(CaptureError::Damaged { frames }),
                _ => continue,
            };
            let link = state.interfaces().get(interface).ok_or(CaptureError::Damaged { frames })?.linktype;
            frames += 1;
            if let Some(frame) = parser(link).and_then(|parse| parse(data)) {
                let is_of_one_link = link == DataLink::ETHERNET && state.interfaces().len() == 1;
                visit(Captured { second: second.try_into().unwrap_or_default(), is_of_one_link, ..frame });
            }
        }
        let links: Vec<DataLink> = reader.interfaces().iter().map(|interface| interface.linktype).collect();
        if let Some(&link) = links.first()
            && links.iter().all(|&link| parser(link).is_none())
        {
            return Err(CaptureError::LinkType(link));
        }
    } else {
        let mut reader = PcapReader::new(source).map_err(|_| CaptureError::NotACapture)?;
        let link = reader.header().datalink;
        let parse = parser(link).ok_or(CaptureError::LinkType(link))?;
        // Packets are read raw, because a wrong timestamp or length is no reason to give up on a frame.
        while let Some(packet) = reader.next_raw_packet() {
            let packet = packet.map_err(|_| CaptureError::Damaged { frames })?;
            frames += 1;
            if let Some(frame) = parse(&packet.data) {
                visit(Captured { second: packet.ts_sec, is_of_one_link: link == DataLink::ETHERNET, ..frame });
            }
        }
    }
    Ok(())
}

type Parser = fn(&[u8]) -> Option<Captured<'_>>;

fn parser(link: DataLink) -> Option<Parser> {
    match link {
        DataLink::ETHERNET => Some(after_header::<14, 6, 12>),
        // Linux cooked captures, which `tcpdump -i any` writes.
        DataLink::LINUX_SLL => Some(after_header::<16, 6, 14>),
        DataLink::LINUX_SLL2 => Some(after_header::<20, 12, 0>),
        _ => None,
    }
}

/// Reads a header of `LEN` bytes, with the sender at `SOURCE` and the EtherType at `KIND`.
fn after_header<const LEN: usize, const SOURCE: usize, const KIND: usize>(frame: &[u8]) -> Option<Captured<'_>> {
    let (header, payload) = frame.split_first_chunk::<LEN>()?;
    let source = Mac(*header[SOURCE..].first_chunk()?);
    let ether_type = u16::from_be_bytes(*header[KIND..].first_chunk()?);
    Some(Captured { source, ether_type, payload, second: 0, is_of_one_link: false })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame::tests::reply;

    fn words(words: &[u32]) -> Vec<u8> {
        words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    fn pcap(link: u32, frames: &[Vec<u8>]) -> Vec<u8> {
        let record = |frame: &Vec<u8>| [words(&[0, 0, frame.len() as u32, frame.len() as u32]), frame.clone()].concat();
        [words(&[0xa1b2_c3d4, 0x0004_0002, 0, 0, 65535, link]), frames.iter().flat_map(record).collect()].concat()
    }

    fn senders(file: &[u8]) -> (Vec<String>, Result<(), String>) {
        let mut senders = Vec::new();
        let result = read_capture(file, |observation| senders.push(observation.ip.to_string()));
        (senders, result.map_err(|error| error.to_string()))
    }

    #[test]
    fn every_container_gives_the_sender() {
        let mut padded = reply(&[8, 6]);
        padded.resize(60, 0);
        let section = words(&[0x0a0d_0d0a, 28, 0x1a2b_3c4d, 1, u32::MAX, u32::MAX, 28]);
        let pcapng =
            [section, words(&[1, 20, 1, 0, 20, 6, 92, 0, 0, 0, 60, 60]), padded.clone(), words(&[92])].concat();
        let cooked = [&[0, 0], &padded[..]].concat();
        let cooked_v2 = [&[8, 6][..], &[0; 18], &padded[14..]].concat();
        for file in [pcap(1, &[reply(&[8, 0]), padded]), pcapng, pcap(113, &[cooked]), pcap(276, &[cooked_v2])] {
            assert_eq!(senders(&file), (vec!["198.18.0.50".to_owned()], Ok(())));
        }
    }

    #[test]
    fn a_cut_file_keeps_what_came_before() {
        let file = pcap(1, &[reply(&[8, 6]), reply(&[8, 6])]);
        let (found, result) = senders(&file[..file.len() - 5]);
        assert_eq!((found.len(), result.unwrap_err().as_str()), (1, "it is cut short or damaged after 1 frames"));
    }

    #[test]
    fn other_files_are_told_apart() {
        assert_eq!(senders(b"").1.unwrap_err(), "it is not a pcap or pcapng file");
        assert!(senders(&pcap(101, &[])).1.unwrap_err().contains("link type is RAW"));
    }
}
