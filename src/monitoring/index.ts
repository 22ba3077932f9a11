export type { AlarmOptions, DashboardOptions, PolicyAlarmOptions } from './options';
