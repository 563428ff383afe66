// Makes what the tests open, in a scratch folder, mostly from real processes.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';

export const scratch = mkdtempSync(join(tmpdir(), 'vmsnap-report-'));
const build = process.env.BUILD, options = { cwd: scratch, env: { ...process.env, VMSNAP_HOME: join(scratch, 'home'), VMSNAP_AGENT: 'local' } };

/** The rows that vmclient prints. */
export async function client(...words) {
  const { stdout } = await promisify(execFile)(join(build, 'bin/vmclient'), ['--json', ...words], { ...options, maxBuffer: 1 << 28 });
  return stdout.split('\n').filter(Boolean).map((line) => JSON.parse(line));
}

/** A watch with at least one point before `change`, and one after it. */
export async function watchAround(change, ...words) {
  const watch = spawn(join(build, 'bin/vmclient'), ['--json', 'watch', '--every', '100ms', ...words], options), ended = once(watch, 'exit');
  let changedAt = 0;
  for await (const line of createInterface(watch.stdout)) {
    if (!changedAt) {
      await change();
      changedAt = Date.now();
    } else if (Date.parse(JSON.parse(line).time) > changedAt) {
      break;
    }
  }
  watch.kill('SIGINT');
  await ended;
}

/** Runs leakd under the recorder for as long as `use` takes, and gives that its pid and a way to load it. */
export async function withLeakd(recorderOptions, use) {
  const server = spawn(join(build, 'bin/vmagent'), ['run', ...recorderOptions, '--', join(build, 'tests/bench/workloads/leakd')], options);
  try {
    const [, pid, port] = `${await once(server.stdout, 'data')}`.trim().split(' '), socket = connect(Number(port), '127.0.0.1');
    await use(pid, async (batches) => {
      for (let i = 0; i < batches; i++) {
        socket.write('b');
        await once(socket, 'data');
      }
    });
    socket.destroy();
  } finally {
    server.kill();
  }
}

/** Runs a shell whose child is cat, and gives `use` the shell's pid and a way to end the child. */
export async function withFamily(use) {
  const shell = spawn('sh', ['-c', 'cat; echo ended; read line <&3'], { stdio: ['pipe', 'pipe', 'inherit', 'pipe'] });
  try {
    shell.stdin.write('started\n');
    await once(shell.stdout, 'data');
    await use(`${shell.pid}`, async () => {
      shell.stdin.end();
      await once(shell.stdout, 'data');
    });
  } finally {
    shell.stdin.destroy();
    shell.kill();
  }
}

export const target = (name) => join(build, 'tests/targets', name);

/** Snapshots of that name, of a program that prints a line after each step and waits for one before the next. */
export async function takeSteps(program, name, steps) {
  const stepper = spawn(join(build, 'bin/vmagent'), ['run', '--', program], options);
  try {
    for (let i = 0; i < steps; i++) {
      await once(stepper.stdout, 'data');
      await client('take', `${stepper.pid}`, '--name', name);
      stepper.stdin.write('\n');
    }
  } finally {
    stepper.kill();
  }
}

/** Another build of a target, in which every line is further down. */
export async function rebuild(name) {
  writeFileSync(join(scratch, `${name}.c`), `\n\n\n${readFileSync(new URL(`../targets/${name}.c`, import.meta.url))}`);
  await promisify(execFile)('cc', ['-g', '-O1', '-o', name, `${name}.c`], options);
  return join(scratch, name);
}

export const HOSTILE = 'draw</script><img src=x onerror=alert(1)>';

/** The output of `leaks`, which lists one block of ten. */
export function writeLeaks(name) {
  writeFileSync(join(scratch, name), ['leaks Report Version: 3.0', 'Process 7: 10 nodes malloced for 16 KB',
    'Process 7: 1 leak for 4096 total leaked bytes.', '', 'Leak: 0x10000  size=4096  zone: DefaultMallocZone_0x8000', ''].join('\n'));
}

/** A profile whose recorded peak (@1) is not its highest total (@2), which has no tree. */
export function writeMassif(name) {
  const snapshot = (index, heap, extra, kind, calls) => [
    '#-----------', `snapshot=${index}`, '#-----------', `time=${index * 1000}`, `mem_heap_B=${heap}`, `mem_heap_extra_B=${extra}`,
    'mem_stacks_B=0', `heap_tree=${kind}`,
    ...(calls ? [`n${calls.length}: ${heap} (heap allocation functions) malloc/new/new[], --alloc-fns, etc.`] : []),
    ...(calls ?? []).flatMap(([name, bytes]) => [` n1: ${bytes} 0x4${bytes}: ${name} (app.c:1)`, `  n0: ${bytes} 0x1: main (app.c:9)`]),
  ];
  writeFileSync(join(scratch, name), ['desc: (none)', 'cmd: ./app', 'time_unit: ms',
    ...snapshot(0, 4000, 8, 'detailed', [['released', 3000], ['steady', 1000]]),
    ...snapshot(1, 7000, 8, 'peak', [[HOSTILE, 6000], ['steady', 1000]]),
    ...snapshot(2, 6900, 500, 'empty'), ''].join('\n'));
}

/** What `valgrind --xtree-memory=full` writes, as far as its third metric. */
export function writeXtree(name) {
  const metrics = [[2000, 'curB : currently allocated Bytes'], [9000, 'curBk : currently allocated Blocks'], [50000, 'totB : total allocated Bytes']];
  writeFileSync(join(scratch, name), ['desc: xtree.produce_report', 'cmd: ./app', 'time_unit: ms', ...metrics.flatMap(([value, metric], index) =>
    [`snapshot=${index}`, 'time=596', `mem_heap_B=${value}`, 'mem_heap_extra_B=0', 'mem_stacks_B=0', 'heap_tree=detailed',
      `n1: ${value} ${metric}`, ` n0: ${value} 0x1: main (app.c:9)`]), ''].join('\n'));
}
