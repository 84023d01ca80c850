const BULLET = /^(?:[-*+•◦▪–—]|\(?\d{1,5}[.)])\s+/;
const CHECKBOX = /^(?:\[([ xX✓]?)\]|([☐☑☒✅]))\s+/u;
/** `#123` is an issue's number, and no comment. */
export const COMMENT = /^(#(?!\d)|\/\/|```|<!--.*-->$)/;
const RULE = /^([-=*_]\s*){3,}$/;

export interface Line {
  number: number;
  text: string;
}

/** One task a line, or a list with bullets, numbers or boxes. What is indented under an item belongs to it. */
export function readList(source: string, note: (text: string) => void): Line[] {
  const lines = source.split('\n');
  const firstItem = lines.findIndex((line) => BULLET.test(line.trim()) && !RULE.test(line.trim()));
  const tasks: Line[] = [];
  let item: { task: Line; indent: number } | undefined;
  let ticked = 0;
  for (const [index, line] of lines.entries()) {
    const text = line.trim();
    const indent = line.length - line.trimStart().length;
    if (item && text && indent > item.indent) {
      item.task.text += `\n${line.slice(item.indent).trimEnd()}`;
      continue;
    }
    if (!text || COMMENT.test(text) || RULE.test(text)) continue;
    const unbulleted = text.replace(BULLET, '');
    const box = CHECKBOX.exec(unbulleted);
    const task = { number: index + 1, text: unbulleted.slice(box?.[0].length) };
    item = task.text === text ? undefined : { task, indent };
    const isUnderlined = /^(={3,}|-{3,})\s*$/.test(lines[index + 1] ?? '') && index === 0;
    if (!item && (index < firstItem || isUnderlined || /^[^{]*:$/.test(text))) {
      note(`Line ${task.number} is taken for a heading, and is not run.`);
    } else if (/[xX✓☑☒✅]/u.test(box?.[0] ?? '')) ticked++;
    else if (!/^[-*+•]$/.test(text)) tasks.push(task);
  }
  if (ticked > 0) note(`Ticked items are not run: ${ticked}.`);
  return tasks;
}
