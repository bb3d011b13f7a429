// Tells whose key a request has, and counts what each person uses. nginx gives each request its own copy of these variables.
import crypto from 'crypto';
import fs from 'fs';

const DATA = '/var/lib/qwenstack';
const OWNER = 'owner';
const KEPT_DAYS = 400;
const SHOWN_DAYS = 31;
const EDGE_BYTES = 4096;  // the engine's token counts stand at the start or the end of an answer
const answer = {head: [], tail: [], headBytes: 0, tailBytes: 0, pieces: 0, hidesUsage: false};

function sha256(text) {
  return crypto.createHash('sha256').update(text).digest('hex');
}

function readOr(path, otherwise) {
  try {
    return JSON.parse(fs.readFileSync(path, 'utf8'));
  } catch (error) {
    if (error.code !== 'ENOENT') throw error;
    return otherwise;
  }
}

function stackKey() {
  return process.env.API_KEY || (process.env.KEY_FILE ? fs.readFileSync(process.env.KEY_FILE, 'utf8').trim() : '');
}

function givenKey(r) {
  return (r.headersIn.Authorization || '').replace(/^bearer +/i, '') || r.headersIn['X-Api-Key'] || '';
}

// The list is read for each request, so a change takes effect at once.
function person(r) {
  const given = sha256(givenKey(r));
  if (!stackKey() || given === sha256(stackKey())) return OWNER;
  const found = readOr(`${DATA}/people.json`, {people: []}).people.find(each => each.sha256 === given);
  return found ? found.name : '';
}

function engineAuthorization(r) {
  return r.variables.person && stackKey() ? `Bearer ${stackKey()}` : '';
}

function generates(r) {
  return r.method === 'POST' && r.uri.startsWith('/v1/') && !/(_tokens|\/cancel)$/.test(r.uri);
}

// Adds fields at the end of a JSON body, where they win over the client's. Its own bytes stay as they are.
function body(r) {
  const sent = r.requestBuffer || Buffer.alloc(0);
  const end = sent.lastIndexOf('}');
  if (!generates(r) || !/^\s*\{\s*"/.test(sent.slice(0, 256).toString()) || end < 0) return sent;
  let request = {};
  try {
    request = JSON.parse(r.requestText);
  } catch (error) {
    // The engine says what is wrong with it.
  }
  const added = {};
  if (process.env.SALT_FIELD && stackKey()) {
    added[process.env.SALT_FIELD] = sha256(`salt ${givenKey(r)} ${request[process.env.SALT_FIELD] || ''}`);
  }
  if (request.stream === true && r.uri.endsWith('/completions') && !(request.stream_options || {}).include_usage) {
    added.stream_options = {include_usage: true};
    answer.hidesUsage = true;
  }
  const fields = JSON.stringify(added).slice(1);
  return fields === '}' ? sent : Buffer.concat([sent.slice(0, end), Buffer.from(`,${fields}`)]);
}

// A client that did not ask for the counts may stumble over their event, which has no choices.
function withoutUsageEvent(data) {
  const mark = data.indexOf('"choices":[],');
  const start = mark < 0 ? -1 : data.lastIndexOf('data: {', mark);
  const end = start < 0 ? -1 : data.indexOf('\n\n', mark);
  return end < 0 ? data : Buffer.concat([data.slice(0, start), data.slice(end + 2)]);
}

function watchAnswer(r, data, flags) {
  answer.pieces += 1;
  if (answer.headBytes < EDGE_BYTES) {
    answer.head.push(data);
    answer.headBytes += data.length;
  } else {
    answer.tail.push(data);
    answer.tailBytes += data.length;
    while (answer.tailBytes - answer.tail[0].length > EDGE_BYTES) answer.tailBytes -= answer.tail.shift().length;
  }
  r.sendBuffer(answer.hidesUsage ? withoutUsageEvent(data) : data, {last: flags.last, flush: true});
}

// In the words of OpenAI's two APIs and Anthropic's. A stream that was cut short has about one token in each piece.
function tokens() {
  const text = Buffer.concat(answer.head.concat(answer.tail)).toString();
  const last = name => Number(((text.match(new RegExp(`"${name}": ?\\d+`, 'g')) || []).pop() || ':0').split(':')[1]);
  const input = last('input_tokens') + last('cache_read_input_tokens') + last('cache_creation_input_tokens');
  const guess = /^(data|event):/.test(text) ? answer.pieces : 0;
  return {prompt: last('prompt_tokens') || input, generated: last('completion_tokens') || last('output_tokens') || guess};
}

function usageFiles() {
  return fs.readdirSync(`${DATA}/usage`).filter(name => name.endsWith('.json')).sort();
}

// There is one worker process, so no two requests change the day's file at once.
function record(r) {
  if (!generates(r) || !['200', '499'].includes(r.variables.status)) return '';
  const path = `${DATA}/usage/${new Date().toISOString().slice(0, 10)}.json`;
  const day = readOr(path, {version: 1, people: []});
  if (!day.people.length) usageFiles().slice(0, 1 - KEPT_DAYS).forEach(name => fs.unlinkSync(`${DATA}/usage/${name}`));
  let row = day.people.find(each => each.name === r.variables.person);
  if (!row) day.people.push(row = {name: r.variables.person, requests: 0, prompt_tokens: 0, generated_tokens: 0, seconds: 0});
  const counted = tokens();
  row.requests += 1;
  row.prompt_tokens += counted.prompt;
  row.generated_tokens += counted.generated;
  row.seconds = Math.round(1000 * (row.seconds + Number(r.variables.request_time))) / 1000;
  fs.writeFileSync(`${path}.new`, JSON.stringify(day));
  fs.renameSync(`${path}.new`, path);
  return '';
}

function usageMetrics(r) {
  const lines = [];
  usageFiles().slice(-SHOWN_DAYS).forEach(file => readOr(`${DATA}/usage/${file}`).people.forEach(row => {
    ['requests', 'prompt_tokens', 'generated_tokens', 'seconds'].forEach(measure => {
      lines.push(`qwenstack_usage_${measure}{day="${file.slice(0, 10)}",person="${row.name}"} ${row[measure]}\n`);
    });
  }));
  r.headersOut['Content-Type'] = 'text/plain; version=0.0.4';
  r.return(200, lines.sort().join(''));
}

export default {person, engineAuthorization, body, watchAnswer, record, usageMetrics};
