export type { WorkLeasesProps } from './props';
export { WorkLeases } from './work-leases';
