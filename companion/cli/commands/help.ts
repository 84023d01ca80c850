import type { Command } from 'commander';
import { SandporchError } from '../../protocol/errors';
import type { VerbInfo } from '../../protocol/methods/session';
import type { Cli } from '../cli';
import type { Style } from '../view/style';
import { indent, table } from '../view/text';

interface Schema {
  type?: string;
  description?: string;
  enum?: unknown[];
  items?: Schema;
  anyOf?: Schema[];
  properties?: Record<string, Schema>;
  required?: string[];
}

export function addHelpCommand(program: Command, cli: Cli): void {
  program
    .command('help')
    .description('print the help of a command or a verb; "help verbs" lists those')
    .argument('[name...]')
    .action(async (names: string[]) => {
      const command = names.reduce<Command | undefined>(
        (parent, name) => parent?.commands.find((one) => one.name() === name),
        program,
      );
      if (command) return command.outputHelp();
      // "help call run" is the way to a verb that has a command's name.
      const name = (names[0] === 'call' ? names.slice(1) : names).join(' ');
      const verbs = await cli.request('verb.list', {});
      if (name === 'verbs') return cli.out.result(verbs, (style) => renderVerbs(verbs, style));
      const verb = verbs.find((one) => one.name === name.replaceAll('-', '_'));
      if (verb) return cli.out.result(verb, (style) => renderVerb(verb, style));
      const lists = '"sandporch help" lists the commands, and "sandporch help verbs" the verbs.';
      throw new SandporchError('usage', `There is no command or verb ${JSON.stringify(name)}. ${lists}`);
    });
}

function renderVerbs(verbs: VerbInfo[], style: Style): string {
  return table(verbs.map(({ name, description }) => [style.accent(name), description.replace(/\. .*/s, '.')]));
}

function renderVerb({ name, description, parameters }: VerbInfo, style: Style): string {
  const { properties = {}, required = [] } = parameters as Schema;
  const rows = Object.entries(properties).map(([field, schema]) => [
    style.accent(field),
    required.includes(field) ? 'required' : '',
    [typeOf(schema), schema.description].filter(Boolean).join('. '),
  ]);
  const usage = `${style.strong('Usage:')} sandporch call <session> ${name}${rows.length > 0 ? " '<json>'" : ''}`;
  const fields = rows.length > 0 ? [`${style.strong('Arguments:')}\n${indent(table(rows))}`] : [];
  return [usage, description, ...fields].join('\n\n');
}

function typeOf({ type = 'any', enum: values, items, anyOf, properties, required = [] }: Schema): string {
  const choices = values?.map((value) => JSON.stringify(value)) ?? anyOf?.map(typeOf);
  if (choices) return choices.join(' | ');
  if (items) return `list of ${typeOf(items)}`;
  if (!properties) return type;
  const fields = Object.entries(properties).map(
    ([field, schema]) => `${field}${required.includes(field) ? '' : '?'}: ${typeOf(schema)}`,
  );
  return `{${fields.join(', ')}}`;
}
