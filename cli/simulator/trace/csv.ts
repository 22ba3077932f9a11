import Papa from 'papaparse';

/** `from` is where the row begins in the text. A row is `broken` if its quotes do not pair up. */
type OnRow = (cells: string[], from: number, broken: boolean) => void;

/** People type a space after the delimiter, and CSV allows none before a quote. No line moves. */
export const tidyQuotes = (text: string) => text.replace(/(^|[,;\t|]) +"/gm, '$1"');

/** Reads CSV whose lines end in `\n`. */
export function forEachRow(text: string, delimiter: string, onRow: OnRow): void {
  let from = 0;
  Papa.parse<string[]>(text, {
    delimiter,
    newline: '\n',
    // The fast mode splits the whole text at once, and so needs twice the memory.
    fastMode: false,
    step: ({ data, errors, meta }) => {
      onRow(data, from, errors.length > 0);
      from = meta.cursor;
    },
  });
}
