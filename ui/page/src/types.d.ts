// What the server sends. `control/src/view` has the originals and their meanings.

interface Cursor {
  run: number;
  revision: number;
  samples: number;
}
interface Counts {
  drops: number;
  retransmitted_frames: number;
  pause_frames: number;
  ecn_marks: number;
  cnps: number;
  trims: number;
  grants: number;
  credit_updates: number;
}
interface Figures extends Counts {
  duration_ns: number;
  measure_from_ns: number;
  goodput_bps: number;
  queue_peak_bytes: number;
  delay_p99_ns: number;
  loads: [link: number, utilisation: number][];
}
interface Vertex {
  name: string;
  role: "switch" | "sender" | "host";
}
interface Link {
  from: number;
  to: number;
  speed_bps: number;
}
interface Mark {
  at_ns: number;
  text: string;
}
interface Advice {
  kind: string;
  places: string[];
  class: string | null;
  text: string;
  fix: string;
}
interface Stop {
  label: string;
  set: string[];
}

interface Control {
  key: string;
  group: string;
  label: string;
  help: string;
  stops: Stop[];
  at: number | null;
  is_enabled: boolean;
}

interface Setup {
  title: string;
  nodes: Vertex[];
  links: Link[];
  controls: Control[];
  warnings: Advice[];
  marks: Mark[];
  yaml: string;
  set: string[];
  keeps_peaks: boolean;
}

interface LinkSample {
  up: boolean;
  utilisation: number;
  paused_share: number;
}

interface QueueSample {
  place: [node: number, port: number, priority: number];
  port: string;
  class: string;
  is_busy: [wayIn: boolean, wayOut: boolean];
  held_bytes: [reserved: number, shared: number, headroom: number];
  reserved_bytes: number;
  limit_bytes: number;
  xon_bytes: number | null;
  headroom_bytes: number;
  depth_bytes: number;
  delay_ns: number | null;
  ecn_bytes: [min: number, max: number] | null;
  paused_share: number;
  pausing_share: number;
  credit_bytes: [number, number] | null;
  granted_bytes: number;
  grants: number;
  trims: number;
  ecn_marks: number;
  drops: number;
}

interface Sample {
  at_ns: number;
  length_ns: number;
  links: LinkSample[];
  queues: QueueSample[];
  flows: Record<string, number>;
  counts: Counts;
}

interface View {
  cursor: Cursor;
  setup: Setup | null;
  samples: Sample[];
  figures: Figures;
  has_changed: boolean;
  findings: Advice[];
  notes: string[];
  has_ended: boolean;
}

interface Verdict {
  expectation: string;
  passed: boolean;
  expected: string;
  actual: string;
}
interface Check extends Verdict {
  goal: string;
}
interface Judgement {
  checks: Check[];
  figures: Figures;
}

interface Lesson {
  id: string;
  name: string;
  basis: number;
  title: string;
  description: string;
  text: string;
  goal: string[];
  hints: string[];
  solution: { set: string[]; why: string } | null;
  speed_ns: number;
}

interface FlowResult {
  name: string;
  from: string;
  to: string;
  goodput_bps: number;
  completion_ns: number | null;
  retransmitted_frames: number;
  cnps: number;
}

interface RunReport {
  mode: "report";
  version: string;
  description: string | null;
  setup: Setup;
  switch_yaml: string;
  /** A list of `Sample` as JSON, in gzip and base64. */
  samples: string;
  findings: Advice[];
  results: {
    mode: string;
    seed: number;
    passed: boolean;
    interrupted: boolean;
    duration_ns: number;
    remarks: string[];
    totals: { flows: number; findings: number };
    figures: Figures;
    checks: Check[];
    jobs: {
      name: string;
      time_ns: number | null;
      bus_bandwidth_bps: number | null;
      waiting_share: number | null;
    }[];
    reads: {
      name: string;
      reads: number;
      p50_ns: number | null;
      p99_ns: number | null;
      max_ns: number | null;
    }[];
    flows: FlowResult[];
    drops: { at: string; class: string | null; frames: number; reason: string; cause: string }[];
  };
}

/** What the page is to be. */
type Start = { mode: "live" } | { mode: "course"; lessons: Lesson[] } | RunReport;

interface Point {
  x: number;
  y: number;
}
