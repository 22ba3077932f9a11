import { App } from 'aws-cdk-lib';
import { EcsClusterStack } from './stack';

new EcsClusterStack(new App(), 'EcsCluster');
