// What viewer/report/*.c writes. A figure that is unknown is null here, and NaN in a table.

type Figure = number | null;

interface TableEntry {
  rows: number;
  at: Record<string, number>;
}

interface AddressTables {
  region_list?: TableEntry;
  pages?: TableEntry;
  blocks?: TableEntry;
  mapping_list?: TableEntry;
}

interface ProcessRow extends AddressTables {
  pid: Figure;
  name: string | null;
  role: string | null;
  footprint: Figure;
  /** Its place in the manifest's spaces. */
  space: number;
  omits_blocks: boolean;
}

/** A snapshot that the report has in detail. */
interface Detail {
  point: number;
  /** Rises whenever the series reaches another build of some image. */
  build: number;
  host: string | null;
  time: string | null;
  process: { pid: Figure; name: string | null };
  processes: ProcessRow[];
  footprint: Figure;
  /** How a sum over several processes counts shared pages, from its comma on. Empty for one process. */
  sum_remark: string;
  sharing: string | null;
  footprint_parts: { title: string; category: number; size: number; margin: number }[];
  regions: { count: Figure; virtual: Figure; resident: Figure; swapped: Figure };
  categories: { category: number; size: Figure; resident: Figure; dirty: Figure; swapped: Figure }[];
  heap: { bytes: Figure; blocks: Figure; margin: Figure; sample_interval: Figure; source: string | null };
  mappings: Figure;
  lost: Figure;
  lost_margin: number;
  leak_coverage: string | null;
  missing: { what: string | null; why: string | null; hint: string | null }[];
  amounts: Record<string, TableEntry | undefined>;
  /** In a trace, how many there have been. */
  accesses?: number;
}

interface Manifest {
  snap: string;
  /** Of an xtree file, the one that is shown. */
  metric: string | null;
  texts: string[];
  notes: string[];
  categories: { name: string; colour: number }[];
  points: TableEntry;
  positions: number[];
  clock: string;
  chosen: number;
  recorded_peak: Figure;
  highest_total: Figure;
  details: Detail[];
  calls: Record<string, { callers: TableEntry; callees: TableEntry; ends: TableEntry }>;
  spaces: { pid: Figure; name: string; bands: TableEntry; edges: TableEntry; line: TableEntry; heap_line: TableEntry }[];
  accesses?: TableEntry;
  functions?: TableEntry;
}

/** A snapshot with the tables of one process, which it may lack. */
type SpaceDetail = Detail & AddressTables & { own?: ProcessRow };
type Columns = Record<string, Float64Array>;
type Child = Node | string | false | null | undefined;

interface View {
  root: HTMLElement;
  draw(): void;
}
