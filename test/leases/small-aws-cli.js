// Just enough of the AWS CLI for the lease client, where only Node is at hand.
// A tools test holds its requests equal to the real CLI's.
const http = require('node:http');
const { parseArgs } = require('node:util');

const text = ['table-name', 'update-expression', 'condition-expression', 'return-values'];
const json = ['key', 'expression-attribute-names', 'expression-attribute-values'];
const general = ['region', 'endpoint-url', 'output', 'query', 'cli-connect-timeout', 'cli-read-timeout'];
const options = Object.fromEntries([...text, ...json, ...general].map((name) => [name, { type: 'string' }]));
const {
  values,
  positionals: [service, command],
} = parseArgs({ allowPositionals: true, options: { ...options, 'consistent-read': { type: 'boolean' } } });

const pascal = (name) => name.replace(/(^|-)(.)/g, (_, _dash, letter) => letter.toUpperCase());
const input = Object.entries(values).filter(([name]) => !general.includes(name))
  .map(([name, value]) => [pascal(name), json.includes(name) ? JSON.parse(value) : value]);
const headers = { authorization: `AWS4-HMAC-SHA256 Credential=dummy/20000101/${values.region}/${service}/aws4_request`, 'x-amz-target': pascal(command) };

function fail(status, message) {
  console.error(`\n${message}`);
  process.exit(status);
}

http.request(values['endpoint-url'], { method: 'POST', headers, agent: false }, async (response) => {
  const body = (await response.setEncoding('utf8').toArray()).join('');
  if (service === 'sts') return console.log(/<UserId>(.*)<\/UserId>/.exec(body)[1]);
  const output = JSON.parse(body);
  if (response.statusCode !== 200) fail(254, `An error occurred (${output.__type}) when calling the ${pascal(command)} operation: ${output.message}`);
  if (Object.keys(output).length > 0) console.log(JSON.stringify(output, null, 4));
})
  .on('error', () => fail(255, `Could not connect to the endpoint URL: "${values['endpoint-url']}"`))
  .end(service === 'sts' ? `Action=${pascal(command)}` : JSON.stringify(Object.fromEntries(input)));
