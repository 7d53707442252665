// What the server sends. `WEIR_WRITE=1 cargo test -p weir-ui types` writes this from its types.
type Advice = { kind: string, places: Array<string>, class: string | null, text: string, fix: string, };
type Check = { goal: string, expectation: string, passed: boolean, expected: string, actual: string, };
type Control = { key: string, group: string, label: string, help: string, stops: Array<Stop>,
/**
 * The present stop. None where the setting does not apply, as alpha under a static limit.
 */
at: number | null,
/**
 * False while what it belongs to is off.
 */
is_enabled: boolean, };
type Counts = { drops: number, retransmitted_frames: number,
/**
 * XOFFs from switches and hosts, refreshes included.
 */
pause_frames: number, ecn_marks: number, cnps: number,
/**
 * Drops of which a trimmed copy went on.
 */
trims: number, credit_updates: number, grants: number, };
type Cursor = {
/**
 * Differs after a restart.
 */
run: number, revision: number, samples: number, };
type DropEntry = {
/**
 * A switch's port as `s1:h2`, a cable as `s1>h2`, or a host.
 */
at: string, class: string | null, frames: number, reason: DropReason, cause: string, };
type DropReason = "ingress_limit" | "egress_limit" | "headroom_full" | "headroom_pool_full" | "credit_overrun" | "no_grant" | "reassembly" | "cell_lost" | "partition" | "no_chunk" | "wred" | "watchdog" | "malformed" | "truncated" | "oversize" | "vlan_filtered" | "unknown_unicast" | "same_port" | "no_egress" | "no_route" | "not_routable" | "blackhole" | "cpu_policer" | "cpu_queue_full" | "kernel_forwarded" | "ttl_expired" | "unresolved" | "link_down" | "port_disabled" | "lag_inactive" | "mirror_full" | "mirror_port" | "port_removed" | "no_longer_lossless" | "rx_ring_full" | "rx_no_chunk" | "rx_no_socket" | "device_rx" | "device_tx" | "nic_overflow" | "injected" | "link_cut" | "receiver_full";
type Figures = { duration_ns: number,
/**
 * Rates, loads and delays leave out what came before this.
 */
measure_from_ns: number, goodput_bps: number, queue_peak_bytes: number, delay_p99_ns: number,
/**
 * The busiest links by their numbers, each with its utilisation.
 */
loads: Array<[number, number]>, drops: number, retransmitted_frames: number,
/**
 * XOFFs from switches and hosts, refreshes included.
 */
pause_frames: number, ecn_marks: number, cnps: number,
/**
 * Drops of which a trimmed copy went on.
 */
trims: number, credit_updates: number, grants: number, };
type FlowResult = {
/**
 * The traffic entry's.
 */
name: string, from: string, to: string, op: string, size_bytes: number | null, start_ns: number,
/**
 * Payload that arrived in order, once, over the time that the flow ran and was measured.
 */
goodput_bps: number,
/**
 * That payload with its headers, as a share of the narrowest step of the path that it took.
 */
utilisation: number, delivered_bytes: number, messages: number, finished: boolean, completion_ns: number | null,
/**
 * The completion time over what it would be alone on that path.
 */
slowdown: number | null, retransmitted_frames: number, naks: number, timeouts: number, marked_frames: number, trimmed_frames: number, cnps: number,
/**
 * For UDP and replays: sent, and lost or still on the way.
 */
undelivered_frames: number,
/**
 * It ran out of retries.
 */
failed: boolean,
/**
 * The mean of those that its sender timed while it was measured.
 */
round_trip_ns: number | null, };
type Headline = { name: string,
/**
 * Over a column or beside a plot.
 */
label: string,
/**
 * After its number, in a sentence.
 */
words: string,
/**
 * Whether it is shown while it is zero.
 */
is_usual: boolean, };
type JobResult = { name: string, collective: string,
/**
 * In each group.
 */
ranks: number, groups: number, size_bytes: number, iterations: number, finished: boolean,
/**
 * Until its last message was acknowledged.
 */
time_ns: number | null,
/**
 * `size` over one collective's time, computing left out.
 */
algorithm_bandwidth_bps: number | null,
/**
 * That, scaled as nccl-tests do, so that it compares with a link's speed.
 */
bus_bandwidth_bps: number | null,
/**
 * Of its time, that in which a rank was not computing.
 */
waiting_share: number | null, };
type Judgement = { checks: Array<Check>, figures: Figures, };
type Lesson = {
/**
 * Its part of the page's address. A lab and a lesson may have the same name.
 */
id: string, name: string,
/**
 * Differs if its settings or its goal do, so that a browser can tell what its changes were made to.
 */
basis: number, title: string, description: string, text: string,
/**
 * The words for each of the lab's expectations.
 */
goal: Array<string>, hints: Array<string>, solution: Solution | null,
/**
 * Lab time in a second of play.
 */
speed_ns: number, };
type Link = { from: number, to: number, speed_bps: number, };
type LinkSample = { up: boolean, utilisation: number, paused_share: number, };
type Mark = { at_ns: number, text: string, };
type Mode = "virtual" | "wire" | "real_time" | "standing";
type QueueSample = {
/**
 * The node, the port and the priority.
 */
place: [number, number, number], port: string, class: string,
/**
 * Whether the way in, and the way out, had more than ACKs to deal with.
 */
is_busy: [boolean, boolean],
/**
 * In reserved space, the shared buffer and headroom.
 */
held_bytes: [number, number, number], reserved_bytes: number,
/**
 * Where a lossless class sends XOFF and a lossy one drops, reserved space included.
 */
limit_bytes: number,
/**
 * None for a class with no PFC.
 */
xon_bytes: number | null, headroom_bytes: number, depth_bytes: number,
/**
 * The mean of the frames that left, if any did.
 */
delay_ns: number | null,
/**
 * `min` and `max`, if the class marks.
 */
ecn_bytes: [number, number] | null,
/**
 * With credits: what the port may send, and the room that it offers its own peer.
 */
credit_bytes: [number, number] | null,
/**
 * In a scheduled fabric: what it has granted and not yet sent, and how many grants it gave.
 */
granted_bytes: number, grants: number, trims: number,
/**
 * Of the time, for how much it was paused or out of credit.
 */
paused_share: number, pausing_share: number, ecn_marks: number, drops: number, };
type ReadsResult = { name: string, reads: number,
/**
 * Due and not answered. These are not in the percentiles.
 */
unfinished_reads: number, p50_ns: number | null, p99_ns: number | null, p999_ns: number | null, max_ns: number | null, };
type ReportedResults = { mode: Mode, seed: number, passed: boolean, interrupted: boolean, duration_ns: number, remarks: Array<string>,
/**
 * Of all, though the lists may be cut short.
 */
flow_count: number, finding_count: number, figures: Figures, checks: Array<Check>, jobs: Array<JobResult>, reads: Array<ReadsResult>, flows: Array<FlowResult>, drops: Array<DropEntry>, };
type Role = "switch" | "sender" | "host";
type RunReport = { version: string, description: string | null, setup: Setup, switch_yaml: string,
/**
 * A list of `Sample` as JSON, in gzip and base64.
 */
samples: string, findings: Array<Advice>, results: ReportedResults, };
type Sample = { at_ns: number, length_ns: number, links: Array<LinkSample>,
/**
 * Those that have ever been used.
 */
queues: Array<QueueSample>,
/**
 * Bits a second.
 */
flows: { [key in string]: number }, counts: Counts, };
type Setup = { title: string, nodes: Array<Vertex>,
/**
 * The two directions of a link follow each other.
 */
links: Array<Link>, controls: Array<Control>, warnings: Array<Advice>, marks: Array<Mark>,
/**
 * A file that runs with these settings.
 */
yaml: string,
/**
 * In a lab, the `KEY=VALUE` settings that make this of its file.
 */
set: Array<string>,
/**
 * Its peaks and percentiles start again at `weir clear`, and not at a change.
 */
keeps_peaks: boolean, };
type Solution = { set: Array<string>, why: string, };
type Start = { "mode": "live" } | { "mode": "course", lessons: Array<Lesson>, } | { "mode": "report" } & RunReport;
type Stop = { label: string,
/**
 * The `KEY=VALUE` settings that move the control here.
 */
set: Array<string>, };
type Vertex = { name: string, role: Role, };
type View = {
/**
 * For the next request.
 */
cursor: Cursor,
/**
 * Absent if the viewer has it.
 */
setup: Setup | null,
/**
 * Those that the viewer lacks.
 */
samples: Array<Sample>,
/**
 * Since the last change, or else the start.
 */
figures: Figures, has_changed: boolean, findings: Array<Advice>,
/**
 * Why PFC or ECN is silent.
 */
notes: Array<string>,
/**
 * All the traffic has finished.
 */
has_ended: boolean, };
