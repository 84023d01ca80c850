// SWE-bench's two files: the task instances that it publishes, and the predictions that its harness scores.
import { appendFileSync, existsSync, readFileSync } from 'node:fs';

/** What each field must look like. They become a folder's name and git's arguments. */
const INSTANCE_FIELDS = {
  instance_id: /^\w[\w.-]{0,199}$/,
  repo: /^\w[\w.-]*\/(?!\.\.?$)[\w.-]+$/,
  base_commit: /^[\da-f]{40}$/i,
  problem_statement: /\S/,
};

/** Reads JSON Lines or one JSON list. It keeps only what an agent may know: no patch, test or hint. */
export function readInstances(file) {
  if (file.endsWith('.parquet') || !existsSync(file)) {
    throw new Error(
      `${file} is no .jsonl or .json file here. Export the data set with Python's datasets package: ` +
        "load_dataset(NAME, split='test').to_json('tasks.jsonl')",
    );
  }
  const instances = new Map();
  for (const [at, row] of readRows(file).entries()) {
    const wrong = Object.keys(INSTANCE_FIELDS).find(
      (field) => typeof row?.[field] !== 'string' || !INSTANCE_FIELDS[field].test(row[field]),
    );
    if (wrong) throw new Error(`Task ${at + 1} of ${file} has no valid "${wrong}", which SWE-bench's format requires.`);
    const { instance_id: name, repo, base_commit: commit, problem_statement: task, image } = row;
    if (instances.has(name)) throw new Error(`${file} has ${name} twice. Remove one.`);
    instances.set(name, { name, repo, commit, task, image: image || publishedImage(name) });
  }
  if (instances.size === 0) throw new Error(`${file} holds no task.`);
  return [...instances.values()];
}

/** Older data sets name no image. An image's name cannot hold two underscores, so SWE-bench spells them this way. */
function publishedImage(name) {
  return `swebench/sweb.eval.x86_64.${name.replaceAll('__', '_1776_').toLowerCase()}:latest`;
}

/** Opens a predictions file to add to, so that an interrupted run goes on where it stopped. */
export function openPredictions(file, model) {
  if (!file.endsWith('.jsonl')) throw new Error(`The harness needs ${file} to have a name that ends in .jsonl.`);
  // A folder that is missing or read-only must show before any tokens are spent.
  appendFileSync(file, '');
  const rows = readRows(file);
  const other = rows.find((row) => row?.model_name_or_path !== model);
  if (other !== undefined)
    throw new Error(`${file} holds something other than ${model}'s predictions. Name another file.`);
  if (/[^\n]$/.test(readFileSync(file, 'utf8'))) appendFileSync(file, '\n');
  return {
    done: new Set(rows.map((row) => row.instance_id)),
    add: (name, patch) =>
      appendFileSync(file, `${JSON.stringify({ instance_id: name, model_name_or_path: model, model_patch: patch })}\n`),
  };
}

function readRows(file) {
  const bytes = readFileSync(file);
  const text = new TextDecoder(bytes[0] === 0xff && bytes[1] === 0xfe ? 'utf-16le' : 'utf-8').decode(bytes);
  const parse = (json, place) => {
    try {
      return JSON.parse(json);
    } catch (error) {
      throw new Error(`${place} is not valid JSON: ${error.message}`);
    }
  };
  if (/^\s*(\[|\{\s*\n)/.test(text)) return [parse(text, file)].flat();
  return text.split('\n').flatMap((line, at) => (line.trim() ? [parse(line, `Line ${at + 1} of ${file}`)] : []));
}
