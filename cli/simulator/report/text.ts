import { table } from '../../table';
import {
  describeDemand,
  DETAIL_COLUMNS,
  headline,
  MAIN_COLUMNS,
  remarksOf,
  rowsOf,
  type Columns,
  type Comparison,
} from './summary';

/** The lines for a terminal. */
export function textReport(comparison: Comparison): string[] {
  const tableOf = (columns: Columns) => table(
    Object.keys(columns).map((title, n) => ({ title, align: n === 0 ? 'left' : 'right' })),
    rowsOf(columns, comparison),
  );
  const paragraphs = [
    [`${comparison.name}. ${headline(comparison)}.`, describeDemand(comparison)],
    tableOf(MAIN_COLUMNS),
    tableOf(DETAIL_COLUMNS),
    remarksOf(comparison),
    ['Assumptions:', ...comparison.assumptions.map((sentence) => `  ${sentence}`)],
  ];
  return paragraphs.filter((lines) => lines.length > 0).flatMap((lines) => ['', ...lines]).slice(1);
}
