// The data that html.go puts in the page. Sizes are bytes.

interface Usage {
  allocated: number; reserved: number; cached_unused: number;
  pending_free: number; private_pools: number; releasable: number; stranded: number;
}

interface Failure { event: number; allocated: number; requested: number }

interface Table {
  title: string; lead: string; notes: string[] | null;
  align: string; header: string[]; rows: string[][] | null; shares: number[] | null;
}

interface Room {
  parts: { style: string; name: string; bytes: number }[];
  bytes: number; label: string; from: number; to: number; request: string;
}

interface Analysis {
  senders: string; heading: string; reasons: string[]; notes: string[];
  fixes: { text: string; paste?: string[] }[];
  room: Room | null; usage: Table | null; sites: Table | null; places: Table | null; whatif: Table | null;
}

interface Series {
  failure: Failure | null;
  events: number; low: number[]; high: number[]; reserved: number[];
  steps: number[]; retries: number[]; caught: number[];
  leaks: { site: string; events: number[]; bytes: number[] }[];
}

type CellState = "live" | "pinning" | "leaked" | "pending" | "free";
interface Cell { size: number; state: CellState; blocks: number; stack: number }
interface Segment { size: number; free: number; largest_free: number; stream: string; private: boolean; cells: Cell[] }
interface SegmentMap {
  title: string; usage: Usage; request: number; device_free: number;
  segments: Segment[]; omitted: number; omitted_bytes: number;
  stacks: { site: string; calls: string[] }[];
}

interface View {
  label: string; verdict: string; confidence: string; summary: string;
  report?: Analysis; series?: Series; maps?: SegmentMap[]; undrawn: boolean;
}

interface Overview { groups: number[][]; focus: string; missing: string }
interface PageData { focus: number; overview: Overview | null; views: View[] }

/** A string becomes a text node, never markup. What is null is left out. */
type Content = Node | string | null;
