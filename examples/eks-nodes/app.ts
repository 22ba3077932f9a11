import { App } from 'aws-cdk-lib';
import { EksNodesStack } from './stack';

new EksNodesStack(new App(), 'EksNodes');
