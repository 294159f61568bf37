// The data that html.go puts in the page. Sizes are bytes.

interface Frame { file: string; line: number; function: string }
interface Site extends Frame { library?: Frame; inferred?: boolean }
interface Usage {
  allocated: number; reserved: number; cached_unused: number;
  pending_free: number; private_pools: number; releasable: number; stranded: number;
}

interface Failure {
  requested: number | null; allocated: number | null; reserved: number | null; device_free: number | null;
  site: Site | null; event: number | null; usage: Usage | null;
  card: { holder: string; bytes: number }[];
}

interface Peak {
  allocated: number; reserved: number; usage: Usage;
  sites: { site: Site | null; bytes: number; blocks: number }[];
  kinds: { kind: string; bytes: number }[];
}

interface Analysis {
  end: Usage | null; peak: Peak | null; oom: Failure | null;
  findings: { code: string; text: string; bytes: number | null; bytes_per_step: number | null }[];
  fixes: { text: string; paste?: string[] }[];
  warnings: { text: string }[];
}

interface Series {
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

interface WhatIf {
  room: number | null; caveats: string[];
  rows: { name: string; outcome: string; peak_reserved: number; retries: number }[];
}

interface View {
  label: string; verdict: string; confidence: string; summary: string;
  report?: Analysis; series?: Series; maps?: SegmentMap[]; whatif?: WhatIf;
}

interface Overview { groups: number[][]; reason: string; missing_ranks: number[] }
interface PageData { focus: number; overview: Overview | null; views: View[] }

/** A string becomes a text node, never markup. What is null is left out. */
type Content = Node | string | null;
